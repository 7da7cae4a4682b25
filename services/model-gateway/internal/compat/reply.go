package compat

import (
	"bytes"
	"cmp"
	"strconv"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/modelhttp"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/dialect"
)

// The headers that runmesh adds to a reply.
const (
	modelHeader    = "Runmesh-Model"
	callHeader     = "Runmesh-Call-Id"
	estimateHeader = "Runmesh-Estimate"
)

// requestIDHeaders are where each dialect's clients look for an id to show with an error.
var requestIDHeaders = [...]string{modelhttp.OpenAI: "X-Request-Id", modelhttp.Anthropic: "Request-Id"}

// reply is the HTTP reply to one request.
type reply struct {
	send    func(*gatewayv1.ExchangeResponse) error
	dialect modelhttp.Dialect
	// headers go with the first piece, and are nil from then on.
	headers map[string]string
	// usage is set once the call has ended. It goes with the last bytes, because a client may hang
	// up as soon as it has them.
	usage *corev1.Usage
}

// describe takes note of how the call ended, in the headers too if they have not left.
func (r *reply) describe(record *modelv1.CallRecord, completion *gatewayv1.Completion) {
	r.usage = cmp.Or(record.GetUsage(), completion.GetUsage())
	if r.headers == nil {
		return
	}
	if id := record.GetId(); id != "" {
		r.headers[callHeader], r.headers[requestIDHeaders[r.dialect]] = id, id
	}
	if model := completion.GetMessage().GetModel(); model != "" {
		r.headers[modelHeader] = model
	}
}

// whole sends all of the reply, as JSON.
func (r *reply) whole(status int, value any) error {
	var body bytes.Buffer
	dialect.Encode(&body, value)
	r.headers["Content-Length"] = strconv.Itoa(body.Len())
	return r.piece(status, "application/json", body.Bytes())
}

// piece sends more of the body. The status and the type count only the first time.
func (r *reply) piece(status int, contentType string, body []byte) error {
	piece := &gatewayv1.ExchangeResponse{Body: body, Usage: r.usage}
	if r.headers != nil {
		r.headers["Content-Type"] = contentType
		piece.Status, piece.Headers, r.headers = int32(status), r.headers, nil
	}
	return r.send(piece)
}
