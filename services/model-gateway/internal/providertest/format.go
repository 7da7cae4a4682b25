package providertest

import (
	"cmp"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/endpoint"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// The finish reasons, in short.
const (
	End       = modelv1.FinishReason_FINISH_REASON_END
	ToolCalls = modelv1.FinishReason_FINISH_REASON_TOOL_CALLS
	Length    = modelv1.FinishReason_FINISH_REASON_LENGTH
	Refusal   = modelv1.FinishReason_FINISH_REASON_REFUSAL
)

// Format is an adapter, and how a server that speaks its wire format says things. The suite knows
// no format's requests: it looks in them for the values that it gave, and for what differs.
type Format struct {
	New func(*endpoint.Endpoint) provider.Provider
	// Stream returns a turn's events in three groups: its content, why it stopped, and the end.
	// A format whose stream ends only with its body has no end.
	Stream func(Turn) (content, finish, end []string)
	// Whole returns a turn from a server that does not stream.
	Whole func(Turn) string
	// Error returns an error of a type that OpenAI's or Anthropic's API defines, or its like.
	Error func(kind, message string) string

	// Models has a model of each kind that the adapter tells apart. Without any, "m" is tried.
	Models []string
	// Usage replaces TurnUsage, for a format that cannot say all of that.
	Usage *corev1.Usage
	// WholeArguments is set when a call's arguments come as JSON in one event, and so are never cut short.
	WholeArguments bool
}

// Turn is what a stand-in's model says.
type Turn struct {
	Thinking, Text []string
	Calls          []TurnCall
	// Opaque is state that the server wants back, in the format's usual place for it. It comes
	// only in a stream, and with both thinking and a call.
	Opaque string
	Reason modelv1.FinishReason
	Usage  UsagePlace
}

// TurnCall is a tool call, with its arguments in pieces.
type TurnCall struct {
	ID, Name  string
	Arguments []string
}

// UsagePlace says where a stream reports its usage.
type UsagePlace int

// The places of usage.
const (
	// UsageLast is where the format usually has it.
	UsageLast UsagePlace = iota
	// UsageFirst is the first event that can hold it, and no later one.
	UsageFirst
	// UsageNever is nowhere.
	UsageNever
)

// TurnUsage is what a Format reports for a turn.
var TurnUsage = &corev1.Usage{InputTokens: 100, OutputTokens: 7, CacheReadTokens: 60, CacheWriteTokens: 30}

var hello = Turn{Text: []string{"Hel", "lo."}, Reason: End}

// Generate asks the adapter for one answer from a stand-in.
func (f Format) Generate(t *testing.T, answer http.HandlerFunc) (*gatewayv1.Completion, error) {
	return f.New(Serve(t, answer).Endpoint(t, "")).Generate(t.Context(), Ask(), &Watcher{})
}

// Sent returns what the adapter sends for a request. Unless the request says what its model can
// do, that is what the adapter declares.
func (f Format) Sent(t *testing.T, request provider.Request) Request {
	t.Helper()
	server := Serve(t, f.Says(hello))
	adapter := f.New(server.Endpoint(t, ""))
	if request.Can == nil {
		request.Can = adapter.Capabilities(request.Model)
	}
	_, err := adapter.Generate(t.Context(), request, &Watcher{})
	require.NoError(t, err)
	return server.Requests()[0]
}

// Lacks lists the capabilities that the adapter does not declare for a model.
func (f Format) Lacks(t *testing.T, model string) []config.Capability {
	can := f.New(Serve(t, Break).Endpoint(t, "")).Capabilities(model)
	return slices.DeleteFunc(slices.Clone(config.AllCapabilities), func(c config.Capability) bool { return can[c] })
}

// Says answers with all of a turn's events.
func (f Format) Says(turn Turn) http.HandlerFunc { return Stream(f.events(turn)...) }

func (f Format) events(turn Turn) []string {
	content, finish, end := f.Stream(turn)
	return slices.Concat(content, finish, end)
}

func (f Format) usage() *corev1.Usage { return cmp.Or(f.Usage, TurnUsage) }
