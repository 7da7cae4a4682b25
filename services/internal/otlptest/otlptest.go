// Package otlptest is an OTLP receiver on loopback, for tests.
package otlptest

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/runmesh/runmesh/services/internal/meshtest"
)

// Span is one that was received, with its ids in hex.
type Span struct {
	*tracepb.Span
	Trace, ID, Parent string
	// Values has its attributes and its resource's, as text, and "authorization" from its request.
	Values map[string]string
}

// Receiver keeps what it is sent.
type Receiver struct {
	collectorpb.UnimplementedTraceServiceServer
	// HTTP and GRPC are its URLs.
	HTTP, GRPC string

	t       testing.TB
	mu      sync.Mutex
	spans   []Span
	answer  http.HandlerFunc
	changed chan struct{}
}

// New starts one.
func New(t testing.TB) *Receiver {
	r := &Receiver{t: t, changed: make(chan struct{})}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/traces", r.post)
	web, server, listener := httptest.NewServer(routes), grpc.NewServer(), meshtest.Listen(t)
	collectorpb.RegisterTraceServiceServer(server, r)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(web.Close)
	t.Cleanup(server.Stop)
	r.HTTP, r.GRPC = web.URL, "http://"+listener.Addr().String()
	return r
}

// Answer has a handler take the receiver's place over HTTP, until it is called with nil.
func (r *Receiver) Answer(handler http.HandlerFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answer = handler
}

func (r *Receiver) post(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	answer := r.answer
	r.mu.Unlock()
	body, err := io.ReadAll(request.Body)
	if answer != nil {
		answer(w, request)
	} else if export := new(collectorpb.ExportTraceServiceRequest); err == nil && assert.NoError(r.t, proto.Unmarshal(body, export)) {
		r.keep(export, request.Header.Values("Authorization"))
	}
}

// Export is the gRPC method.
func (r *Receiver) Export(ctx context.Context, export *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	r.keep(export, metadata.ValueFromIncomingContext(ctx, "authorization"))
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func (r *Receiver) keep(export *collectorpb.ExportTraceServiceRequest, authorization []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range export.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				values := map[string]string{"authorization": fmt.Sprint(authorization)}
				for _, a := range slices.Concat(resource.GetResource().GetAttributes(), s.GetAttributes()) {
					values[a.GetKey()] = textOf(a.GetValue())
				}
				r.spans = append(r.spans, Span{s, hex.EncodeToString(s.GetTraceId()), hex.EncodeToString(s.GetSpanId()), hex.EncodeToString(s.GetParentSpanId()), values})
			}
		}
	}
	close(r.changed)
	r.changed = make(chan struct{})
}

func textOf(value *commonpb.AnyValue) string {
	switch value := value.GetValue().(type) {
	case *commonpb.AnyValue_IntValue:
		return fmt.Sprint(value.IntValue)
	case *commonpb.AnyValue_DoubleValue:
		return fmt.Sprint(value.DoubleValue)
	case *commonpb.AnyValue_ArrayValue:
		var items []string
		for _, item := range value.ArrayValue.GetValues() {
			items = append(items, textOf(item))
		}
		return fmt.Sprint(items)
	}
	return value.GetStringValue()
}

// Spans returns all so far, in the order in which they came.
func (r *Receiver) Spans() []Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.spans)
}

// Await returns a run's first span with a name, once it has come.
func (r *Receiver) Await(run, name string) Span {
	r.t.Helper()
	for patience := time.After(2 * time.Minute); ; {
		r.mu.Lock()
		spans, changed := r.spans, r.changed
		r.mu.Unlock()
		if i := slices.IndexFunc(spans, func(s Span) bool { return s.GetName() == name && s.Values["runmesh.run.id"] == run }); i >= 0 {
			return spans[i]
		}
		select {
		case <-changed:
		case <-patience:
			require.FailNow(r.t, "a span never came", "%s of %s", name, run)
		}
	}
}
