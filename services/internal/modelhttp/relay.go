package modelhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/httpbody"
	"github.com/runmesh/runmesh/services/internal/quota"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

const defaultPatience = time.Minute

// refusals are the HTTP statuses of the ways in which the model-gateway takes no request.
var refusals = map[codes.Code]int{
	codes.Unauthenticated: http.StatusUnauthorized, codes.PermissionDenied: http.StatusForbidden,
	codes.ResourceExhausted: http.StatusTooManyRequests, codes.Unavailable: http.StatusServiceUnavailable,
}

// Relay passes requests to the model-gateway, and its replies back.
type Relay struct {
	// Client reaches the model-gateway.
	Client gatewayv1.CompatServiceClient
	// ServiceToken is the mesh's own.
	ServiceToken string
	// Limit is limits.model_request.
	Limit units.Size
	// Patience is how long a client may take to send its body, or to take one piece of the reply,
	// before it is dropped. 0 means a minute.
	Patience time.Duration
}

// Serve answers a request for one of the Routes, from a caller whose token the model-gateway checks. It
// returns what the call consumed, or nil if it made no call or did not see it end.
func (relay *Relay) Serve(w http.ResponseWriter, r *http.Request, caller *gatewayv1.Caller) *corev1.Usage {
	body, failure := relay.read(w, r)
	if failure != nil {
		WriteError(w, r, failure.Status, failure.Message)
		return nil
	}
	request := &gatewayv1.ExchangeRequest{Caller: caller, Method: r.Method, Path: text(r.URL.Path), Body: body}
	if version := r.Header.Get(VersionHeader); version != "" {
		request.Headers = map[string]string{VersionHeader: text(version)}
	}

	// The request's context may carry the caller's own token.
	ctx, cancel := context.WithCancel(rpc.WithToken(metadata.NewOutgoingContext(r.Context(), nil), relay.ServiceToken))
	defer cancel()
	reply, err := relay.Client.Exchange(ctx, request)
	var first *gatewayv1.ExchangeResponse
	if err == nil {
		first, err = reply.Recv()
	}
	if err != nil {
		quota.SetRetryAfter(w.Header(), err)
		WriteError(w, r, cmp.Or(refusals[status.Code(err)], http.StatusInternalServerError), status.Convert(err).Message())
		return nil
	}
	return relay.pass(w, first, reply)
}

func (relay *Relay) read(w http.ResponseWriter, r *http.Request) ([]byte, *Error) {
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && encoding != "identity" {
		return nil, &Error{
			Status:  http.StatusUnsupportedMediaType,
			Message: fmt.Sprintf("Content-Encoding %.40q is not supported; send the body uncompressed", encoding),
		}
	}
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(relay.deadline())
	switch body, err := httpbody.Read(r, relay.Limit); {
	case errors.Is(err, httpbody.ErrTooLarge):
		return nil, &Error{Status: http.StatusRequestEntityTooLarge, Message: config.TooLarge("the request", "model_request", relay.Limit).Error()}
	case err != nil:
		return nil, &Error{Status: http.StatusBadRequest, Message: err.Error()}
	default:
		_ = connection.SetReadDeadline(time.Time{})
		return body, nil
	}
}

// pass writes each piece of a reply as it comes.
func (relay *Relay) pass(w http.ResponseWriter, piece *gatewayv1.ExchangeResponse, rest gatewayv1.CompatService_ExchangeClient) *corev1.Usage {
	for name, value := range piece.GetHeaders() {
		w.Header().Set(name, value)
	}
	w.WriteHeader(int(piece.GetStatus()))
	for connection := http.NewResponseController(w); ; {
		usage := piece.GetUsage()
		_ = connection.SetWriteDeadline(relay.deadline())
		if _, err := w.Write(piece.GetBody()); err != nil || connection.Flush() != nil {
			return usage
		}
		_ = connection.SetWriteDeadline(time.Time{})

		var err error
		if piece, err = rest.Recv(); err != nil {
			if !errors.Is(err, io.EOF) && usage == nil {
				// The reply's end cannot be written now, so no client takes a part for the whole.
				_ = connection.SetWriteDeadline(time.Unix(1, 0))
			}
			return usage
		}
	}
}

func (relay *Relay) deadline() time.Time {
	return time.Now().Add(cmp.Or(relay.Patience, defaultPatience))
}

// text returns what a protobuf string can hold.
func text(value string) string { return strings.ToValidUTF8(value, "\uFFFD") }
