package rest

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	spb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/runmesh/runmesh/internal/apijson"
	"github.com/runmesh/runmesh/services/internal/httpbody"
	"github.com/runmesh/runmesh/services/internal/quota"
)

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
	quota.SetRetryAfter(w.Header(), err)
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

// refuse answers a request without waiting for the rest of its body.
func refuse(w http.ResponseWriter, r *http.Request, err error) {
	write := writeError
	if isWeb(r) {
		write = endWeb
	}
	httpbody.Refuse(w, r, func() { write(w, err) })
}

// abort breaks the connection, which is the only way to fail a reply whose status has been sent.
func abort() {
	panic(http.ErrAbortHandler)
}

func tooLarge(err error) error {
	return &runtime.HTTPStatusError{HTTPStatus: http.StatusRequestEntityTooLarge, Err: invalid(err)}
}

func invalid(err error) error {
	return status.Error(codes.InvalidArgument, err.Error())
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
