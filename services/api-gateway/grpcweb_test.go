package apigateway

import (
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

func TestGRPCWebStreamsMessagesAndThenAStatus(t *testing.T) {
	events := make(chan *eventv1.Event)
	g := start(t, &services{watch: watchOf(events, status.Error(codes.DataLoss, "a\r\nb é"))})
	request, err := proto.Marshal(&eventv1.WatchRunRequest{RunId: "r"})
	require.NoError(t, err)
	framed := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(request))), request...)
	const route = "POST /runmesh.event.v1.EventService/WatchRun"
	call := func(body []byte, headers ...string) reply {
		return g.do(route, bytes.NewReader(body), append(headers, "Content-Type: application/grpc-web+proto")...)
	}

	response := call(framed)
	next := func(flag byte) []byte {
		head := make([]byte, 5)
		_, err := io.ReadFull(response.Body, head)
		require.NoError(t, err)
		require.Equal(t, flag, head[0])
		data := make([]byte, binary.BigEndian.Uint32(head[1:]))
		_, err = io.ReadFull(response.Body, data)
		require.NoError(t, err)
		return data
	}
	events <- &eventv1.Event{Type: "run.started"}
	var got eventv1.WatchRunResponse
	require.NoError(t, proto.Unmarshal(next(0), &got))
	assert.Equal(t, "run.started", got.GetEvents()[0].GetType())
	close(events)
	assert.Equal(t, "grpc-status: 15\r\ngrpc-message: a%0D%0Ab%20%C3%A9\r\n", string(next(0x80)))

	assert.Contains(t, call(framed[:6]).text(200), "grpc-status: 3\r\n")
	assert.Contains(t, call(framed, "Authorization: Bearer wrong").text(200), "grpc-status: 16\r\n")
	assert.Contains(t, g.do(route, strings.NewReader("{}")).text(400), "is for gRPC-Web")
}
