package tracing

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/event-fanout/internal/spans"
	"github.com/runmesh/runmesh/services/internal/config"
)

const tracesPath = "/v1/traces"

// collector is where spans go.
type collector struct {
	otlptrace.Client
	// name comes before each service's own, and shared describes them all.
	name   string
	shared []attribute.KeyValue
}

// dial sends nothing yet. The clients' own retries are off, since they give up, and would hold up a stop.
func dial(ctx context.Context, settings *config.Traces) (*collector, error) {
	c := &collector{name: "runmesh"}
	for _, a := range resource.Environment().Attributes() {
		if a.Key == semconv.ServiceNameKey {
			c.name = a.Value.AsString()
		} else {
			c.shared = append(c.shared, a)
		}
	}
	switch protocol := cmp.Or(settings.Protocol, os.Getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL"), "http/protobuf"); protocol {
	case "grpc":
		options := []otlptracegrpc.Option{otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{}), otlptracegrpc.WithReconnectionPeriod(longestPause)}
		if settings.Endpoint != "" {
			options = append(options, otlptracegrpc.WithEndpointURL(settings.Endpoint))
		}
		c.Client = otlptracegrpc.NewClient(options...)
	case "http/protobuf", "http/json":
		encoding := otlptracehttp.EncodingProtobuf
		if protocol == "http/json" {
			encoding = otlptracehttp.EncodingJSON
		}
		options := []otlptracehttp.Option{otlptracehttp.WithRetry(otlptracehttp.RetryConfig{}), otlptracehttp.WithEncoding(encoding)}
		if settings.Endpoint != "" {
			base := strings.TrimSuffix(strings.TrimSuffix(settings.Endpoint, "/"), tracesPath)
			options = append(options, otlptracehttp.WithEndpointURL(base+tracesPath))
		}
		c.Client = otlptracehttp.NewClient(options...)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL or its TRACES_ twin is %q; set it to grpc, http/protobuf or http/json", protocol)
	}
	return c, c.Start(ctx)
}

func (c *collector) send(ctx context.Context, batch []*spans.Span) error {
	var request []*tracepb.ResourceSpans
	scopes := map[string]*tracepb.ScopeSpans{}
	for _, s := range batch {
		scope := scopes[s.Service]
		if scope == nil {
			scope = &tracepb.ScopeSpans{Scope: &commonpb.InstrumentationScope{Name: "runmesh"}, SchemaUrl: spans.SchemaURL}
			about := append(spans.Attributes(semconv.ServiceName(c.name+"-"+s.Service)), spans.Attributes(c.shared...)...)
			request = append(request, &tracepb.ResourceSpans{Resource: &resourcepb.Resource{Attributes: about}, ScopeSpans: []*tracepb.ScopeSpans{scope}})
			scopes[s.Service] = scope
		}
		scope.Spans = append(scope.Spans, s.Span)
	}
	return c.UploadTraces(ctx, request)
}

// refusal goes by the words, because the clients' errors have no types that others can see.
var refusal = regexp.MustCompile(`^OTLP partial success|^failed to send to \S+: (400|413|422) `)

// warning is a partial success in which nothing was rejected, which is how OTLP has a collector give advice.
var warning = regexp.MustCompile(`(?s)^OTLP partial success.*\(0 spans rejected\)$`)

func isWarning(err error) bool { return warning.MatchString(err.Error()) }

// isRefusal reports whether the collector has judged the spans themselves, so that to send them again is of
// no use. A wrong address or key is not that: the spans wait until it is mended.
func isRefusal(err error) bool {
	return status.Code(err) == codes.InvalidArgument || refusal.MatchString(err.Error())
}
