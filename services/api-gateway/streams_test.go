package apigateway

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"mime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

// watchOf accepts a watch of the run "r", sends it what comes from events, and then ends with end.
func watchOf(events <-chan *eventv1.Event, end error) func(*eventv1.WatchRunRequest, eventv1.EventService_WatchRunServer) error {
	return func(request *eventv1.WatchRunRequest, stream eventv1.EventService_WatchRunServer) error {
		if request.GetRunId() != "r" {
			return status.Error(codes.NotFound, "there is no such run")
		}
		for err := stream.SendHeader(nil); err == nil; {
			select {
			case e, open := <-events:
				if !open {
					return end
				}
				err = stream.Send(&eventv1.WatchRunResponse{Events: []*eventv1.Event{e}})
			case <-stream.Context().Done():
				err = stream.Context().Err()
			}
		}
		return nil
	}
}

func TestAStreamSendsItsHeadersAtOnceAndThenFrames(t *testing.T) {
	events := make(chan *eventv1.Event)
	g := start(t, &services{watch: watchOf(events, nil)})
	assert.Contains(t, g.do("GET /v1/runs/missing/stream", nil).text(404), "there is no such run")

	response := g.do("GET /v1/runs/r/stream", nil)
	assert.Equal(t, "text/event-stream", response.Header.Get("Content-Type"))
	const envelope = `"step":"","tenant":"","workflow":"","agent":"","principal":"","traceId":"","spanId":"","redacted":false,"inherited":false`
	events <- &eventv1.Event{Type: "delta.text", Payload: &eventv1.Event_DeltaText{DeltaText: &eventv1.TextDelta{Text: "\n\nid: 9"}}}
	const first = "event: delta.text\n" + `data: {"runId":"","type":"delta.text",` + envelope + `,"deltaText":{"offset":"0","text":"\n\nid: 9","index":0}}` + "\n\n"
	got := make([]byte, len(first))
	_, err := io.ReadFull(response.Body, got)
	require.NoError(t, err)
	assert.Equal(t, first, string(got))

	output := &corev1.Json{Text: "[1,\n9007199254740993]"}
	events <- &eventv1.Event{Seq: proto.Int64(2), Type: "run.completed", Payload: &eventv1.Event_RunCompleted{RunCompleted: &eventv1.RunCompleted{Output: output}}}
	close(events)
	assert.Equal(t, "id: 2\nevent: run.completed\n"+`data: {"runId":"","seq":"2","type":"run.completed",`+envelope+`,"runCompleted":{"output":[1,9007199254740993]}}`+"\n\n",
		strings.ReplaceAll(response.text(200), ": keep-alive\n\n", ""))
}

func TestAStreamResumesFromTheHeaderBeforeTheQuery(t *testing.T) {
	requests := make(chan *eventv1.WatchRunRequest, 1)
	g := start(t, &services{watch: func(request *eventv1.WatchRunRequest, stream eventv1.EventService_WatchRunServer) error {
		requests <- request
		return stream.SendHeader(nil)
	}})
	const route = "GET /v1/runs/r/stream?afterSeq=3&types=step.*,run.failed&types=delta.text"
	g.do(route, nil).text(200)
	assert.True(t, proto.Equal(&eventv1.WatchRunRequest{RunId: "r", AfterSeq: 3, Types: []string{"step.*", "run.failed", "delta.text"}}, <-requests))
	g.do(route, nil, "Last-Event-ID: 8").text(200)
	assert.EqualValues(t, 8, (<-requests).GetAfterSeq())
	assert.Contains(t, g.do(route, nil, "Last-Event-ID: x").text(400), "Last-Event-ID")
}

func TestAStreamThatFailsDoesNotLookEnded(t *testing.T) {
	events := make(chan *eventv1.Event)
	close(events)
	g := start(t, &services{watch: watchOf(events, rpc.ErrStopping)})
	body, err := io.ReadAll(g.do("GET /v1/runs/r/stream", nil).Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Equal(t, "event: error\n"+`data: {"code":14,"message":"the event-fanout is unavailable: the server is shutting down","details":[]}`+"\n\n", string(body))
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func TestAnUploadArrivesWhole(t *testing.T) {
	uploads := make(chan *filev1.UploadFileRequest, 1)
	g := start(t, &services{upload: func(stream filev1.FileService_UploadFileServer) error {
		whole, err := collect(stream)
		uploads <- whole
		return errors.Join(err, stream.SendAndClose(&filev1.UploadFileResponse{File: &corev1.File{Id: "f"}}))
	}})
	// The largest is over the limit of any other request.
	for _, size := range []int{0, 256 << 10, 4<<20 + 1} {
		for sent, kept := range map[string]string{"text/csv; charset=utf-8": "text/csv", "application/x-www-form-urlencoded": ""} {
			data := randomBytes(size)
			assert.JSONEq(t, `{"id": "f", "name": "", "mimeType": "", "size": "0"}`,
				g.do("POST /v1/files?name=%C3%A9.csv", bytes.NewReader(data), "Content-Type: "+sent).text(200))
			assert.True(t, proto.Equal(&filev1.UploadFileRequest{Name: "é.csv", MimeType: kept, Data: data}, <-uploads))
		}
	}
	assert.Contains(t, g.do("POST /v1/files?name=a", strings.NewReader("--x"), "Content-Type: multipart/form-data; boundary=x").text(400), "--data-binary")
}

func TestAnUploadThatIsRefusedGetsTheReason(t *testing.T) {
	g := start(t, &services{upload: func(filev1.FileService_UploadFileServer) error {
		return status.Error(codes.InvalidArgument, "the file needs a name")
	}})
	assert.Contains(t, g.do("POST /v1/files", bytes.NewReader(randomBytes(1<<20))).text(400), "the file needs a name")
}

// watchedUpload signals once an upload has begun, and then gives the way in which it ended.
func watchedUpload() (behind *services, begun <-chan struct{}, ended <-chan error) {
	begins, ends := make(chan struct{}, 1), make(chan error, 1)
	return &services{upload: func(stream filev1.FileService_UploadFileServer) error {
		_, err := stream.Recv()
		begins <- struct{}{}
		for err == nil {
			_, err = stream.Recv()
		}
		ends <- err
		return stream.SendAndClose(&filev1.UploadFileResponse{File: &corev1.File{Id: "f"}})
	}}, begins, ends
}

func TestABrokenUploadIsNeverClosedAsWhole(t *testing.T) {
	behind, begun, ended := watchedUpload()
	g := start(t, behind)
	body, sender := io.Pipe()
	go func() {
		_, _ = sender.Write(randomBytes(1 << 20))
		<-begun
		sender.CloseWithError(errors.New("the disk failed"))
	}()
	_, err := g.try("POST /v1/files?name=a", body)
	require.Error(t, err)
	assert.Equal(t, codes.Canceled, status.Code(<-ended))
}

func downloadOf(file *corev1.File, data []byte, end error) *services {
	return &services{download: func(stream filev1.FileService_DownloadFileServer) error {
		err := stream.Send(&filev1.DownloadFileResponse{File: file})
		for chunk := range slices.Chunk(data, 100_000) {
			err = errors.Join(err, stream.Send(&filev1.DownloadFileResponse{Data: chunk}))
		}
		return errors.Join(err, end)
	}}
}

func TestADownloadCannotRunInABrowser(t *testing.T) {
	const name = "é\"; x=\r\nSet-Cookie: a.html"
	data := randomBytes(1 << 20)
	response := start(t, downloadOf(&corev1.File{Name: name, MimeType: "text/html", Size: 1 << 20}, data, nil)).do("GET /v1/files/f:download", nil)
	assert.Equal(t, string(data), response.text(200))
	assert.Equal(t, "text/html", response.Header.Get("Content-Type"))
	assert.Equal(t, "nosniff", response.Header.Get("X-Content-Type-Options"))
	disposition, parameters, err := mime.ParseMediaType(response.Header.Get("Content-Disposition"))
	require.NoError(t, err)
	assert.Equal(t, "attachment", disposition)
	assert.Equal(t, map[string]string{"filename": name}, parameters)
}

func TestADownloadThatFailsAfterItsLastByteIsNotComplete(t *testing.T) {
	g := start(t, downloadOf(&corev1.File{Size: 1 << 20}, randomBytes(1<<20), status.Error(codes.DataLoss, "the digest differs")))
	_, err := io.ReadAll(g.do("GET /v1/files/f:download", nil).Body)
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
}
