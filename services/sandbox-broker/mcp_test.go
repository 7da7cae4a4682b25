package sandboxbroker

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/effect"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/mcp/mcptest"
)

const currentMCP, previousMCP = "2026-07-28", "2025-11-25"

func smallOutputs(n *node.Node) {
	n.Config.Limits.StepOutput = 256 * units.KiB
}

// mcpServer is one server of a broker's run.
type mcpServer struct {
	b    *broker
	t    *testing.T
	spec *brokerv1.McpServer
}

func (s mcpServer) request(tool, arguments string) *brokerv1.CallToolRequest {
	return &brokerv1.CallToolRequest{Ticket: s.b.request("").GetTicket(), Call: &brokerv1.ToolCall{
		Sandbox: s.b.sandbox, Arguments: &corev1.Json{Text: arguments}, Timeout: durationpb.New(time.Minute),
		Tool: &brokerv1.ToolCall_Mcp{Mcp: &brokerv1.McpCall{Server: s.spec, Tool: tool, IdempotencyKey: "0123456789abcdef"}},
	}}
}

// hurried is a request that is meant to run out of time.
func (s mcpServer) hurried(tool, arguments string) *brokerv1.CallToolRequest {
	request := s.request(tool, arguments)
	request.Call.Timeout = durationpb.New(time.Second)
	return request
}

func (s mcpServer) send(request *brokerv1.CallToolRequest) (*brokerv1.CallToolResponse, error) {
	return brokerv1.NewToolServiceClient(s.b.conn).CallTool(s.b.AsService(s.t.Context()), request)
}

func (s mcpServer) reply(tool, arguments string) *brokerv1.CallToolResponse {
	s.t.Helper()
	reply, err := s.send(s.request(tool, arguments))
	require.NoError(s.t, err)
	require.Empty(s.t, reply.GetFailure().GetError().GetMessage())
	return reply
}

func (s mcpServer) value(tool, arguments string) string {
	s.t.Helper()
	return s.reply(tool, arguments).GetValue().GetText()
}

func (s mcpServer) fails(request *brokerv1.CallToolRequest, code string, words ...string) *effectv1.Failure {
	s.t.Helper()
	reply, err := s.send(request)
	require.NoError(s.t, err)
	failure := reply.GetFailure().GetError()
	assert.Equal(s.t, "workflow "+code, failure.GetKind()+" "+failure.GetCode(), "%.500v", reply)
	for _, part := range words {
		assert.Contains(s.t, failure.GetMessage(), part)
	}
	return reply.GetFailure()
}

// runMCPCases runs what holds over both transports, each case with a new server.
func runMCPCases(t *testing.T, b *broker, start func(t *testing.T, version string) *brokerv1.McpServer) {
	for _, version := range []string{currentMCP, previousMCP, "2025-03-26"} {
		for name, test := range mcpCases {
			t.Run(version+"/"+name, func(t *testing.T) {
				spec := start(t, version)
				spec.Name = rand.Text()
				test(t, mcpServer{b, t, spec})
			})
		}
	}
}

var mcpCases = map[string]func(*testing.T, mcpServer){
	"a listing has every page and exact schemas": func(t *testing.T, s mcpServer) {
		listing := s.value("", "{}")
		var tools []struct{ Name string }
		require.NoError(t, json.Unmarshal([]byte(listing), &tools))
		assert.Len(t, tools, 13)
		for name, repeatable := range map[string]bool{"echo": true, "die_safely": true, "write": false} {
			assert.Contains(t, listing, fmt.Sprintf(
				`{"name":%q,"description":"The tool %[1]s.","input_schema":%s,"repeatable":%t}`, name, mcptest.Schema, repeatable))
		}
		assert.Equal(t, listing, s.value("", "{}"))
	},
	"a value is the structured content or else the text": func(t *testing.T, s mcpServer) {
		const exact = `{"z":9007199254740993,"a":[1.10,123456789012345678901234567890]}`
		assert.Equal(t, exact, s.value("echo", exact))
		assert.Equal(t, "{}", s.value("echo", "null"))
		assert.Equal(t, `"0123456789abcdef"`, s.value("key", "{}"))
		for content, value := range map[string]string{
			``: `""`,
			`{"type":"text","text":"{\"z\": 9007199254740993, \"a\": 1}"}`:                        `{"z":9007199254740993,"a":1}`,
			`{"type":"text","text":"a"},{"type":"resource","resource":{"uri":"x:/y","text":"b"}}`: `"a\nb"`,
			`{"type":"resource_link","uri":"x:/y","name":"why"}`:                                  `{"uri":"x:/y","name":"why"}`,
		} {
			assert.Equal(t, value, s.value("give", `{"result":{"content":[`+content+`]}}`))
		}
	},
	"binary content becomes files": func(t *testing.T, s mcpServer) {
		reply := s.reply("give", `{"result":{"content":[
			{"type":"image","mimeType":"image/png","data":"AAH/"}, {"type":"audio","mimeType":"audio/wav","data":"AAH/"},
			{"type":"resource","resource":{"uri":"file:///../a%5Cb.pdf","mimeType":"what","blob":"AAH/"}}]}}`)
		var got []string
		for _, attachment := range reply.GetAttachments() {
			file, content, err := s.b.download(attachment.GetId())
			require.NoError(t, err)
			assert.Equal(t, []byte{0, 1, 255}, content)
			got = append(got, file.GetName()+" "+file.GetMimeType())
		}
		assert.Equal(t, []string{"give-01234567-1.png image/png", "give-01234567-2.wav audio/wav", "a_b-01234567-3.pdf application/pdf"}, got)
	},
	"errors leave the session open": func(t *testing.T, s mcpServer) {
		failure := s.fails(s.request("give", `{"result":{"isError":true,"content":[{"type":"text","text":"no such order"}]}}`), "tool_failed")
		assert.Equal(t, []any{"no such order", true}, []any{failure.GetError().GetMessage(), failure.GetToolError()})
		failure = s.fails(s.request("nosuch", "{}"), "tool_failed", "the MCP server "+s.spec.GetName(), `unknown tool "nosuch"`)
		assert.NotContains(t, failure.GetError().GetMessage(), "taken effect")
		assert.False(t, failure.GetToolError() || failure.GetTransient())
		s.fails(s.request("sample", "{}"), "tool_failed", "sampling")
		s.fails(s.request("elicit", "{}"), "tool_failed", "elicitation")
		assert.Equal(t, "4", s.value("count", "{}"))
	},
	"parallel calls share a server": func(t *testing.T, s mcpServer) {
		var calls sync.WaitGroup
		for range 8 {
			calls.Go(func() { assert.Equal(t, `"met"`, s.value("meet", "{}")) })
		}
		calls.Wait()
	},
	"a time-out reaches the server, which keeps its state": func(t *testing.T, s mcpServer) {
		s.value("count", "{}")
		assert.False(t, s.fails(s.hurried("hang", "{}"), "timeout", "did not answer within 1s; the call may have taken effect").GetTransient())
		s.value("cancelled", "{}")
		assert.Equal(t, "4", s.value("count", "{}"))
	},
	"a release reaches the server": func(t *testing.T, s mcpServer) {
		request, ended := s.request("hang", "{}"), make(chan error)
		go func() {
			_, err := s.send(request)
			ended <- err
		}()
		s.value("meet", "{}")
		s.b.release(request)
		assert.ErrorIs(t, <-ended, effect.ErrGone)
		s.value("cancelled", "{}")
	},
	"an attempt is made once": func(t *testing.T, s mcpServer) {
		request := s.request("count", "{}")
		for _, again := range []*brokerv1.CallToolRequest{request, request, {Ticket: attachOnly(request.GetTicket())}} {
			reply, err := s.send(again)
			require.NoError(t, err)
			assert.Equal(t, "1", reply.GetValue().GetText())
		}
	},
	"a result is bounded": func(t *testing.T, s mcpServer) {
		for range 3 {
			assert.Len(t, s.value("large", `{"size":250000}`), 250002)
		}
		s.fails(s.request("large", `{"size":270000}`), "too_large", "limits.step_output")
		assert.Equal(t, `"x"`, s.value("large", `{"size":1}`))
	},
	"a call that is cut off is repeated only if that is safe": func(t *testing.T, s mcpServer) {
		assert.False(t, s.fails(s.request("die", "{}"), "tool_failed", "the call may have taken effect").GetTransient())
		assert.True(t, s.fails(s.request("die_safely", "{}"), "tool_failed").GetTransient())
		assert.Equal(t, "{}", s.value("echo", "{}"))
	},
}

func attachOnly(ticket *effectv1.Ticket) *effectv1.Ticket {
	return &effectv1.Ticket{Tenant: ticket.GetTenant(), RunId: ticket.GetRunId(), Call: ticket.GetCall()}
}

func padded(size int) string {
	return `{"text":"` + strings.Repeat("x", size) + `"}`
}
