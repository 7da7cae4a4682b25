package rest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/runmesh/runmesh/services/internal/apijson"
)

// linger is how long a refused client may go on sending.
const linger = 2 * time.Second

func writeJSON(w http.ResponseWriter, code int, body []byte) {
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)+1))
	w.WriteHeader(code)
	_, _ = w.Write(append(body, '\n'))
}

func writeMessage(w http.ResponseWriter, message proto.Message) {
	body, err := apijson.Marshal(message)
	if err != nil {
		writeError(w, err)
		return
	}
	writeJSON(w, http.StatusOK, body)
}

func writeError(w http.ResponseWriter, err error) {
	code := runtime.HTTPStatusFromCode(status.Code(err))
	if special, ok := errors.AsType[*runtime.HTTPStatusError](err); ok {
		code, err = special.HTTPStatus, special.Err
	}
	if code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	writeJSON(w, code, errorJSON(err))
}

// errorJSON returns {code, message, details}.
func errorJSON(err error) []byte {
	failure := status.Convert(err).Proto()
	body, err := apijson.Marshal(failure)
	if err != nil {
		// A newer service may send a detail whose type this build does not know.
		body, _ = apijson.Marshal(&spb.Status{Code: failure.GetCode(), Message: failure.GetMessage()})
	}
	return body
}

// refuse answers a request without waiting for the rest of its body. Many clients send all before
// they read, and would see only a reset connection, so what still comes is dropped for a while.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	if r.ContentLength == 0 {
		writeError(w, err)
		return
	}
	w.Header().Set("Connection", "close")
	writeError(w, err)
	connection := http.NewResponseController(w)
	if connection.Flush() == nil && connection.SetReadDeadline(time.Now().Add(linger)) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
}

// abort breaks the connection, which is the only way to fail a reply whose status has been sent.
func abort() {
	panic(http.ErrAbortHandler)
}

func tooLarge(err error) error {
	return &runtime.HTTPStatusError{HTTPStatus: http.StatusRequestEntityTooLarge, Err: status.Error(codes.InvalidArgument, err.Error())}
}

func brokenBody(err error) error {
	return status.Errorf(codes.InvalidArgument, "the request's body did not arrive whole: %v", err)
}

func handleError(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, _ *http.Request, err error) {
	writeError(w, err)
}

func handleNoRoute(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, code int) {
	err := status.Errorf(codes.NotFound, "there is no route %.200q", r.URL.Path)
	if code == http.StatusMethodNotAllowed {
		err = status.Errorf(codes.Unimplemented, "the route %.200q does not take %.20s", r.URL.Path, r.Method)
	}
	writeError(w, &runtime.HTTPStatusError{HTTPStatus: code, Err: err})
}
