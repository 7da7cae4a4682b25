package rpc

import (
	"context"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/metrics"
)

// Measure has a server count its calls. Those that it turns away before they are read are not among them.
func Measure(r *metrics.Registry) grpc.ServerOption {
	m := &meter{
		ended:     r.Counter("rpcs_total", "gRPC calls that have ended.", "method", "code"),
		durations: r.Histogram("rpc_duration_seconds", "How long gRPC calls took, streams aside.", metrics.Quick, "method"),
		open:      map[string]int{},
	}
	r.Gauge("rpcs_open", "gRPC calls in progress, such as watches and workers' streams.", m.reportOpen, "method")
	return grpc.StatsHandler(m)
}

type meter struct {
	ended     *metrics.Counter
	durations *metrics.Histogram

	mu   sync.Mutex
	open map[string]int
}

// measured is one call. It begins only if the server has its method.
type measured struct {
	method        string
	begun, stream bool
}

type measuredKey struct{}

func (*meter) TagRPC(ctx context.Context, call *stats.RPCTagInfo) context.Context {
	return context.WithValue(ctx, measuredKey{}, &measured{method: strings.TrimPrefix(call.FullMethodName, "/")})
}

func (m *meter) HandleRPC(ctx context.Context, stage stats.RPCStats) {
	call, _ := ctx.Value(measuredKey{}).(*measured)
	switch stage := stage.(type) {
	case *stats.Begin:
		call.begun, call.stream = true, stage.IsClientStream || stage.IsServerStream
		m.addOpen(call.method, 1)
	case *stats.End:
		if !call.begun {
			return
		}
		m.addOpen(call.method, -1)
		m.ended.Add(1, call.method, status.Code(stage.Error).String())
		if !call.stream {
			m.durations.Observe(stage.EndTime.Sub(stage.BeginTime), call.method)
		}
	}
}

func (*meter) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }

func (*meter) HandleConn(context.Context, stats.ConnStats) {}

func (m *meter) addOpen(method string, change int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open[method] += change
}

func (m *meter) reportOpen(_ context.Context, report metrics.Report) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for method, count := range m.open {
		report(float64(count), method)
	}
	return nil
}
