package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
)

// mcpMesh is a `runmesh dev` with the reference MCP servers at hand, and a model that makes given calls.
type mcpMesh struct {
	*client.Client
	u             *user
	servers, node string
	args          []string
	server        *background
	// prompt is the model's latest request.
	prompt atomic.Pointer[string]
}

// newMCPMesh takes a tool's own name and its arguments for each call of the model's first turn.
func newMCPMesh(t *testing.T, calls ...[2]string) *mcpMesh {
	m := &mcpMesh{servers: os.Getenv("MCP_SERVERS")}
	if m.servers == "" {
		t.Skip("`make test-mcp` installs the reference servers and runs this")
	}
	node, err := exec.CommandContext(t.Context(), "node", "-p", "process.execPath").Output()
	require.NoError(t, err)
	m.u, m.node = newUser(t), strings.TrimSpace(string(node))
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { m.answer(w, r, calls) }))
	t.Cleanup(model.Close)
	m.u.write("runmesh.yaml", fmt.Sprintf(
		"egress: {allow_private: [127.0.0.1/32]}\nmodels: {providers: {scripted: {kind: openai, base_url: %q}}}\n", model.URL))
	m.args, m.Client = dev(m.u)
	m.serve()
	return m
}

func (m *mcpMesh) serve() {
	m.server = m.u.start(m.args...)
	m.server.await("is ready")
}

func (m *mcpMesh) answer(w http.ResponseWriter, r *http.Request, calls [][2]string) {
	body, _ := io.ReadAll(r.Body)
	m.prompt.Store(new(string(body)))
	var request struct {
		Tools []struct{ Function struct{ Name string } }
	}
	assert.NoError(m.u.t, json.Unmarshal(body, &request))
	delta := map[string]any{"content": "Done."}
	if !bytes.Contains(body, []byte(`"tool_call_id"`)) {
		var made []any
		for i, call := range calls {
			for _, tool := range request.Tools {
				if name := tool.Function.Name; strings.Contains(name, call[0]) {
					made = append(made, map[string]any{"index": i, "id": call[0], "function": map[string]string{"name": name, "arguments": call[1]}})
				}
			}
		}
		assert.Len(m.u.t, made, len(calls), "the model must be offered the servers' tools")
		delta = map[string]any{"tool_calls": made}
	}
	chunk, _ := json.Marshal(map[string]any{"choices": []any{map[string]any{"delta": delta, "finish_reason": "stop"}}})
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\ndata: [DONE]\n\n", chunk)
}

// startUntilGate returns once the run asks for an approval and has its image, which it checks.
func (m *mcpMesh) startUntilGate(name, address string, attachments map[string]string) (run, approval string) {
	t := m.u.t
	source, err := os.ReadFile("testdata/mcp/" + name + ".yaml")
	require.NoError(t, err)
	_, err = m.Register(t.Context(), strings.ReplaceAll(string(source), "ADDRESS", address))
	require.NoError(t, err)
	var options client.StartOptions
	for name, path := range attachments {
		content, err := os.Open(path)
		require.NoError(t, err)
		defer content.Close()
		file, err := m.Upload(t.Context(), name, content)
		require.NoError(t, err)
		options.Attachments = append(options.Attachments, file.GetId())
	}
	started, err := m.Start(t.Context(), name, options)
	require.NoError(t, err)

	var picture bytes.Buffer
	for event, err := range m.Watch(t.Context(), started.GetId(), client.WatchOptions{}) {
		require.NoError(t, err)
		require.Empty(t, event.GetRunFailed().GetError().GetMessage())
		if asked := event.GetApprovalRequested(); asked != nil {
			approval = asked.GetId()
		}
		for _, file := range event.GetToolCompleted().GetAttachments() {
			assert.Equal(t, "image/png", file.GetMimeType())
			_, err := m.Download(t.Context(), file.GetId(), &picture)
			require.NoError(t, err)
		}
		if approval != "" && picture.Len() > 0 {
			break
		}
	}
	original, err := os.ReadFile(filepath.Join(m.servers, "node_modules/@modelcontextprotocol/server-everything/dist/tools/get-tiny-image.js"))
	require.NoError(t, err)
	require.NotZero(t, picture.Len())
	require.Contains(t, string(original), `"`+base64.StdEncoding.EncodeToString(picture.Bytes())+`"`)
	return started.GetId(), approval
}

// approve returns the run's output.
func (m *mcpMesh) approve(run, approval string) string {
	t := m.u.t
	require.NoError(t, m.Approve(t.Context(), run, approval, client.DecisionOptions{}))
	ended, err := m.Wait(t.Context(), run)
	require.NoError(t, err)
	require.Empty(t, ended.GetError().GetMessage())
	return ended.GetOutput().GetText()
}

func TestReferenceMCPServersInTheSandbox(t *testing.T) {
	m := newMCPMesh(t, [2]string{"get-tiny-image", "{}"}, [2]string{"write_file", `{"path":"/workspace/note.txt","content":"approved"}`})
	attachments := map[string]string{"servers.tgz": filepath.Join(m.servers, "servers.tgz")}
	if m.node != "/usr/bin/node" && m.node != "/usr/local/bin/node" {
		attachments["node"] = m.node
	}
	run, approval := m.startUntilGate("stdio", "", attachments)

	require.NoError(t, m.server.command.Process.Kill())
	m.server.end(-1)
	m.serve()
	assert.JSONEq(t, `{"mark":"it's set","weather":true,"link":true,"outside":true,"shell":"approved","read":"approved"}`, m.approve(run, approval))
	assert.Contains(t, *m.prompt.Load(), "Successfully wrote")
}

func TestReferenceMCPServerOverHTTP(t *testing.T) {
	m := newMCPMesh(t, [2]string{"get-tiny-image", "{}"}, [2]string{"toggle-subscriber-updates", "{}"})
	address := reserve(t)
	_, port, _ := net.SplitHostPort(address)
	preload, err := filepath.Abs("testdata/mcp/loopback.cjs")
	require.NoError(t, err)
	listen := func() *background {
		node := user{t: t, self: m.node, dir: m.servers, env: []string{"PORT=" + port}}
		server := node.start("--require", preload, "node_modules/.bin/mcp-server-everything", "streamableHttp")
		server.await("listening")
		return server
	}
	first := listen()
	run, approval := m.startUntilGate("http", address, nil)

	require.NoError(t, first.command.Process.Kill())
	first.end(-1)
	listen()
	assert.JSONEq(t, `{"first":true,"sum":"The sum of 2 and 40 is 42."}`, m.approve(run, approval))
	// A second call on the new server would have stopped the updates again.
	assert.Contains(t, *m.prompt.Load(), "Started simulated")
}
