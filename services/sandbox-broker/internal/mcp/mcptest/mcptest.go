// Package mcptest is an MCP server for tests, with tools that behave and tools that do not.
package mcptest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Schema is every tool's. Its keys are out of order, and a float cannot hold its integer.
const Schema = `{"type":"object","properties":{"z":{"maximum":9007199254740993},"a":{}}}`

// Server lists its tools three to a page.
type Server struct {
	*sdk.Server
	// Die is what the tools "die" and "die_safely" do.
	Die func()
	// Calls counts the calls of all tools.
	Calls atomic.Int32
}

// arguments are what the tools read of theirs.
type arguments struct {
	Path, Text string
	Size       int
	Result     *sdk.CallToolResult
}

type tool func(context.Context, *sdk.CallToolRequest, arguments) (*sdk.CallToolResult, error)

// New returns a server that speaks one version of the protocol.
func New(version string) *Server {
	options := &sdk.ServerOptions{PageSize: 3, SupportedProtocolVersions: []string{version}}
	s := &Server{Server: sdk.NewServer(&sdk.Implementation{Name: "test", Version: "1"}, options)}
	s.addAnswers()
	s.addWaits()
	s.addDemands()
	return s
}

func (s *Server) add(name string, run tool) {
	definition := &sdk.Tool{
		Name: name, Description: "The tool " + name + ".", InputSchema: json.RawMessage(Schema),
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: name == "echo", IdempotentHint: name == "die_safely"},
	}
	s.AddTool(definition, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		s.Calls.Add(1)
		var given arguments
		if err := json.Unmarshal(request.Params.Arguments, &given); err != nil {
			return nil, err
		}
		return run(ctx, request, given)
	})
}

func text(value any) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprint(value)}}}
}

func (s *Server) addAnswers() {
	s.add("echo", func(_ context.Context, request *sdk.CallToolRequest, _ arguments) (*sdk.CallToolResult, error) {
		result := text("passed over")
		result.StructuredContent = request.Params.Arguments
		return result, nil
	})
	s.add("give", func(_ context.Context, _ *sdk.CallToolRequest, given arguments) (*sdk.CallToolResult, error) {
		return given.Result, nil
	})
	s.add("large", func(_ context.Context, _ *sdk.CallToolRequest, given arguments) (*sdk.CallToolResult, error) {
		return text(strings.Repeat("x", given.Size)), nil
	})
	s.add("count", func(context.Context, *sdk.CallToolRequest, arguments) (*sdk.CallToolResult, error) {
		return text(s.Calls.Load()), nil
	})
	s.add("key", func(_ context.Context, request *sdk.CallToolRequest, _ arguments) (*sdk.CallToolResult, error) {
		return text(request.Params.Meta["runmesh/idempotency-key"]), nil
	})
	s.add("write", func(_ context.Context, _ *sdk.CallToolRequest, given arguments) (*sdk.CallToolResult, error) {
		return text("written"), os.WriteFile(given.Path, []byte(os.ExpandEnv(given.Text)), 0o644)
	})
}

func (s *Server) addWaits() {
	// "meet" returns once two calls are in it, and "hang" at its cancellation, which "cancelled" awaits.
	meeting, cancelled := make(chan struct{}), make(chan struct{})
	cancel := sync.OnceFunc(func() { close(cancelled) })
	s.add("meet", func(context.Context, *sdk.CallToolRequest, arguments) (*sdk.CallToolResult, error) {
		select {
		case meeting <- struct{}{}:
		case <-meeting:
		}
		return text("met"), nil
	})
	s.add("hang", func(ctx context.Context, _ *sdk.CallToolRequest, _ arguments) (*sdk.CallToolResult, error) {
		select {
		case meeting <- struct{}{}:
			<-ctx.Done()
		case <-ctx.Done():
		}
		cancel()
		return nil, ctx.Err()
	})
	s.add("cancelled", func(context.Context, *sdk.CallToolRequest, arguments) (*sdk.CallToolResult, error) {
		<-cancelled
		return text(true), nil
	})
	for _, name := range []string{"die", "die_safely"} {
		s.add(name, func(context.Context, *sdk.CallToolRequest, arguments) (*sdk.CallToolResult, error) {
			s.Die()
			return text("too late"), nil
		})
	}
}

func (s *Server) addDemands() {
	for name, demand := range map[string]sdk.InputRequest{
		"sample": &sdk.CreateMessageParams{MaxTokens: 1}, //nolint:staticcheck // Servers still ask for it.
		"elicit": &sdk.ElicitParams{Message: "Who are you?"},
	} {
		s.add(name, func(context.Context, *sdk.CallToolRequest, arguments) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{name: demand}}, nil
		})
	}
}
