package channel

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	channelv1 "github.com/runmesh/runmesh/gen/go/runmesh/channel/v1"
	"github.com/runmesh/runmesh/internal/apijson"
	"github.com/runmesh/runmesh/services/internal/auth"
)

const (
	// binaryProtocol is the subprotocol in which the server sends protobuf, and not JSON.
	binaryProtocol = "runmesh.v1.proto"
	// smallMessage is the size past which a message takes room of the service's, as a request's body does.
	smallMessage = 32 << 10
	longestID    = 128
)

var errTooLarge = errors.New("the message is too large")

// read returns the next message, whose room is taken until holding ends.
func (c *channel) read(ctx, holding context.Context) (websocket.MessageType, []byte, error) {
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	kind, from, err := c.conn.Reader(ctx)
	if err != nil {
		return kind, nil, err
	}
	// A client that stalls within a message would hold its room for good.
	defer time.AfterFunc(time.Minute, cut).Stop()
	var data bytes.Buffer
	if _, err = io.CopyN(&data, from, smallMessage); err == nil {
		// Its size is not known before its end.
		if _, err = c.Gate.Hold(holding, auth.Caller(ctx).Tenant, int64(c.Limit)); err == nil {
			_, err = io.CopyN(&data, from, int64(c.Limit)+1-smallMessage)
		}
	}
	switch {
	case int64(data.Len()) > int64(c.Limit):
		return kind, nil, errTooLarge
	case errors.Is(err, io.EOF):
		return kind, data.Bytes(), nil
	default:
		return kind, nil, err
	}
}

// decode returns a message that has at least its id, if that can be read.
func decode(kind websocket.MessageType, data []byte) (*channelv1.ClientMessage, error) {
	message := &channelv1.ClientMessage{}
	var err error
	if kind == websocket.MessageBinary {
		if err = proto.Unmarshal(data, message); err != nil {
			message.Reset()
		}
	} else if err = apijson.Unmarshal(data, message); err != nil {
		var named struct{ ID string }
		_ = json.Unmarshal(data, &named)
		message = &channelv1.ClientMessage{Id: named.ID}
	}
	switch {
	case len(message.GetId()) > longestID:
		return nil, status.Errorf(codes.InvalidArgument, "a command's id may have %d bytes", longestID)
	case err != nil:
		return message, status.Errorf(codes.InvalidArgument, "the command cannot be read: %v", err)
	default:
		return message, nil
	}
}

func (c *channel) write(ctx context.Context, message *channelv1.ServerMessage) error {
	kind, marshal := websocket.MessageText, apijson.Marshal
	if c.conn.Subprotocol() == binaryProtocol {
		kind, marshal = websocket.MessageBinary, proto.Marshal
	}
	data, err := marshal(message)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience())
	defer cancel()
	return c.conn.Write(ctx, kind, data)
}

// failureOf leaves out the details whose types this build does not know, which JSON could not hold.
func failureOf(err error) *channelv1.Failure {
	if err == nil {
		return nil
	}
	failure := status.Convert(err).Proto()
	known := &channelv1.Failure{Code: failure.GetCode(), Message: failure.GetMessage()}
	for _, detail := range failure.GetDetails() {
		if _, err := detail.UnmarshalNew(); err == nil {
			known.Details = append(known.Details, detail)
		}
	}
	return known
}
