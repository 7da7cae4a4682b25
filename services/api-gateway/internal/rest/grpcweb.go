package rest

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
)

// gRPC-Web lets a browser use generated stubs. A body is frames, each a flag, a length and that many
// bytes, and a reply's last frame has its status.
const (
	webType     = "application/grpc-web+proto"
	frameHead   = 5
	statusFrame = 0x80
)

func isWeb(r *http.Request) bool {
	kind := r.Header.Get("Content-Type")
	return kind == webType || kind == "application/grpc-web"
}

// serveWeb passes calls on to the owner of their method.
func serveWeb(owner grpc.ClientConnInterface) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !isWeb(r) {
			writeError(w, status.Errorf(codes.InvalidArgument, "this route is for gRPC-Web; send it with Content-Type: %s", webType))
			return
		}
		endWeb(w, relayWeb(w, r, owner))
	}
}

func relayWeb(w http.ResponseWriter, r *http.Request, owner grpc.ClientConnInterface) error {
	request, err := readFrame(r.Body)
	if err != nil {
		return invalid(err)
	}
	call, err := owner.NewStream(r.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, r.URL.Path)
	if err != nil {
		return err
	}
	if err := call.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	_ = call.CloseSend()
	_, _ = call.Header()
	w.Header().Set("Content-Type", webType)
	w.Header().Set("X-Accel-Buffering", "no")
	for connection := http.NewResponseController(w); ; {
		reply := &emptypb.Empty{}
		if err := connection.Flush(); err != nil {
			return err
		}
		if err := call.RecvMsg(reply); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		writeFrame(w, 0, reply.ProtoReflect().GetUnknown())
	}
}

// readFrame returns a message whose fields are all unknown, and so are kept as they came.
func readFrame(from io.Reader) (proto.Message, error) {
	body, err := io.ReadAll(from)
	if err != nil {
		return nil, err
	}
	if len(body) < frameHead || body[0] != 0 || int64(binary.BigEndian.Uint32(body[1:])) != int64(len(body)-frameHead) {
		return nil, errors.New("the body must be one whole, uncompressed frame of gRPC-Web")
	}
	message := &emptypb.Empty{}
	return message, proto.Unmarshal(body[frameHead:], message)
}

func writeFrame(w io.Writer, flag byte, data []byte) {
	_, _ = w.Write(binary.BigEndian.AppendUint32([]byte{flag}, uint32(len(data))))
	_, _ = w.Write(data)
}

func endWeb(w http.ResponseWriter, err error) {
	if special, ok := errors.AsType[*runtime.HTTPStatusError](err); ok {
		err = special.Err
	}
	end := status.Convert(err)
	text := fmt.Appendf(nil, "grpc-status: %d\r\ngrpc-message: %s\r\n", end.Code(), url.PathEscape(end.Message()))
	if details, err := proto.Marshal(end.Proto()); err == nil && len(end.Proto().GetDetails()) > 0 {
		text = fmt.Appendf(text, "grpc-status-details-bin: %s\r\n", base64.RawStdEncoding.EncodeToString(details))
	}
	w.Header().Set("Content-Type", webType)
	writeFrame(w, statusFrame, text)
}
