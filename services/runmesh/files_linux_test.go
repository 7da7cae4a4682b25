package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// filing is a mesh of processes, with a stand-in for an OpenAI-compatible server.
type filing struct {
	*client.Client
	*processes
	ctx context.Context
	// models has each model's next delta, as a function of its turn and its request.
	models sync.Map
}

func newFiling(t *testing.T) *filing {
	f := &filing{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request struct{ Model string }
		assert.NoError(t, json.Unmarshal(body, &request))
		model, _ := f.models.Load(request.Model)
		delta := model.(func(int, string) map[string]any)(bytes.Count(body, []byte(`"role":"assistant"`)), string(body))
		chunk, _ := json.Marshal(map[string]any{"choices": []any{map[string]any{"delta": delta, "finish_reason": "stop"}}})
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, "data: %s\n\ndata: [DONE]\n\n", chunk)
	}))
	t.Cleanup(server.Close)
	f.processes = startProcesses(newUser(t), fmt.Sprintf("models: {providers: {p: {kind: openai, base_url: %q}}}\n", server.URL))
	var err error
	f.Client, err = client.Dial(f.addresses[mesh.APIGateway], meshtest.Token)
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	var cancel context.CancelFunc
	f.ctx, cancel = context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return f
}

func (f *filing) finish(t *testing.T, source string, output any, attachments ...string) {
	t.Helper()
	mustRegister(t, f.Client, "name: w\n%s", source)
	_, err := f.StartAndWait(f.ctx, "w", client.StartOptions{Attachments: attachments}, output)
	require.NoError(t, err)
}

func (f *filing) upload(t *testing.T, name string, content []byte) string {
	file, err := f.Upload(f.ctx, name, bytes.NewReader(content))
	require.NoError(t, err)
	return file.GetId()
}

func (f *filing) serve(t *testing.T, handlers ...client.Handler) {
	options := client.WorkerOptions{Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	meshtest.Go(t, func(ctx context.Context) error { return f.Work(ctx, "q", options, handlers...) })
}

func callOf(tool string, arguments map[string]any) map[string]any {
	text, _ := json.Marshal(arguments)
	return map[string]any{"tool_calls": []any{map[string]any{"index": 0, "id": "call", "function": map[string]any{"name": tool, "arguments": string(text)}}}}
}

var lastWord = map[string]any{"content": "Done."}

func drawing(width int) (data []byte, encoded string) {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, width, 1)))
	return file.Bytes(), base64.StdEncoding.EncodeToString(file.Bytes())
}

func TestFilesGoThroughARun(t *testing.T) {
	f := newFiling(t)
	t.Run("an oversized result is read in parts and by code", f.oversizedResult)
	t.Run("images reach models and the next step", f.images)
	t.Run("a worker reads, runs and attaches", f.worker)
	t.Run("a sandbox is closed to a call that has ended", f.endedCall)
	t.Run("a result that is sent again keeps its files", f.resentResult)
}

func (f *filing) oversizedResult(t *testing.T) {
	var path string
	f.models.Store("reader", func(turn int, request string) map[string]any {
		switch turn {
		case 0:
			return callOf("numbers", map[string]any{})
		case 1:
			assert.NotContains(t, request, `\n20000\n`)
			path = regexp.MustCompile(`/mnt/files/result-\d+\.txt`).FindString(request)
			return callOf("read_file", map[string]any{"path": path, "offset": 100_000})
		case 2:
			assert.Contains(t, request, `\n20000\n`)
			assert.Contains(t, request, "For the next part, call read_file")
			assert.Equal(t, 1, strings.Count(request, "The middle is left out"))
			return runCode("echo lines=$(wc -l < " + strings.Replace(path, "/mnt/files", "$RUNMESH_FILES", 1) + ")")
		default:
			assert.Contains(t, request, "lines=50000")
			return lastWord
		}
	})
	var turns int
	f.finish(t, `
tools: {numbers: {run: seq 50000}}
agents: {a: {model: p/reader, tools: [numbers, run_code]}}
steps: [{id: a, agent: a, prompt: Count.}]
output: ${{ steps.a.turns }}`, &turns)
	assert.Equal(t, 4, turns)
}

func (f *filing) images(t *testing.T) {
	photo, photoText := drawing(1)
	_, chartText := drawing(2)
	f.models.Store("painter", func(turn int, request string) map[string]any {
		if assert.Contains(t, request, "data:image/png;base64,"+photoText); turn == 0 {
			return runCode("echo " + chartText + " | base64 -d > $RUNMESH_OUTPUT/photo.png")
		}
		assert.Contains(t, request, "data:image/png;base64,"+chartText)
		return lastWord
	})
	f.models.Store("critic", func(turn int, request string) map[string]any {
		assert.Contains(t, request, "/mnt/files/photo-2.png")
		if assert.NotContains(t, request, photoText); turn == 0 {
			return callOf("read_file", map[string]any{"path": "/mnt/files/photo-2.png"})
		}
		assert.Equal(t, 2, strings.Count(request, chartText))
		return lastWord
	})
	var listing string
	f.finish(t, `
agents: {painter: {model: p/painter, tools: [run_code]}, critic: {model: p/critic, tools: [read_file]}}
steps:
  - {id: paint, agent: painter, prompt: Paint.}
  - {id: judge, agent: critic, prompt: Judge., attachments: "${{ steps.paint.attachments }}"}
  - {id: list, run: ls $RUNMESH_FILES}
output: ${{ steps.list.stdout }}`, &listing, f.upload(t, "photo.png", photo))
	assert.Equal(t, "photo-2.png\nphoto.png\n", listing)
}

func (f *filing) worker(t *testing.T) {
	large := make([]byte, 3<<20)
	_, _ = rand.Read(large)
	chart, chartText := drawing(3)
	f.serve(t, client.Handle("study", func(ctx context.Context, call client.ToolCall, _ any) (client.Attachment, error) {
		files, err := call.Files(ctx)
		if err != nil {
			return client.Attachment{}, err
		}
		var data, copied bytes.Buffer
		sandbox := call.Sandbox()
		assert.NoError(t, call.Download(ctx, files[0], &data))
		assert.NoError(t, sandbox.WriteFile(ctx, "deep/copy", &data))
		broken := errors.New("broken")
		assert.ErrorIs(t, sandbox.WriteFile(ctx, "deep/copy", io.MultiReader(bytes.NewReader(large[:1<<20]), iotest.ErrReader(broken))), broken)
		assert.NoError(t, sandbox.ReadFile(ctx, "deep/copy", &copied))
		assert.True(t, bytes.Equal(large, copied.Bytes()))
		assert.Equal(t, codes.NotFound, status.Code(sandbox.ReadFile(ctx, "none", io.Discard)))

		exit, err := sandbox.Run(ctx, client.Command{
			Script: `cmp deep/copy $RUNMESH_FILES/data; cat; echo $A$B >&2; echo 1 > $RUNMESH_OUTPUT/note.txt; exit 3`, Stdin: strings.NewReader("in"), Env: map[string]string{"B": "b"},
		})
		assert.NoError(t, err)
		assert.Equal(t, []any{3, "in", "ab\n"}, []any{exit.Code, string(exit.Stdout), string(exit.Stderr)})
		return call.Attach(ctx, "chart.png", bytes.NewReader(chart))
	}))
	f.models.Store("student", func(turn int, request string) map[string]any {
		if assert.Equal(t, turn+1, strings.Count(request, chartText)); turn == 0 {
			return callOf("study", map[string]any{})
		}
		return lastWord
	})
	var output []string
	f.finish(t, `
sandbox: {env: {A: a}}
tools: {study: {worker: q, sandbox: true}}
agents: {a: {model: p/student, tools: [study], tool_timeout: 2m}}
steps:
  - {id: first, tool: study}
  - {id: a, agent: a, prompt: Study., attachments: "${{ steps.first }}"}
  - {id: after, run: ls deep}
output: ${{ steps.a.attachments.map(f, f.name) + [steps.after.stdout] }}`, &output, f.upload(t, "data", large))
	assert.Equal(t, []string{"note.txt", "chart.png", "copy\n"}, output)
}

// firstWrite is closed by the first output that it gets.
type firstWrite struct {
	once sync.Once
	came chan struct{}
}

func (w *firstWrite) Write(data []byte) (int, error) {
	w.once.Do(func() { close(w.came) })
	return len(data), nil
}

func (f *filing) endedCall(t *testing.T) {
	var sandbox client.Sandbox
	stopped := make(chan error, 1)
	f.serve(t, client.Handle("leave", func(ctx context.Context, call client.ToolCall, _ any) (any, error) {
		sandbox = call.Sandbox()
		started := &firstWrite{came: make(chan struct{})}
		go func() {
			_, err := sandbox.Run(f.ctx, client.Command{Script: "echo $$ > pid; echo; exec sleep 600", Stdout: started})
			stopped <- err
		}()
		select {
		case <-started.came:
		case <-ctx.Done():
		}
		return nil, nil
	}), client.Handle("later", func(ctx context.Context, _ client.ToolCall, _ any) ([]string, error) {
		return []string{status.Code(<-stopped).String(), status.Code(sandbox.ReadFile(ctx, "pid", io.Discard)).String()}, nil
	}))
	var output []string
	f.finish(t, `
tools: {leave: {worker: q, sandbox: true}, later: {worker: q, sandbox: true}}
steps:
  - {id: leave, tool: leave}
  - {id: later, tool: later}
  - {id: killed, run: 'while kill -0 $(cat pid); do :; done', timeout: 1m}
output: ${{ steps.later }}`, &output)
	assert.Equal(t, []string{"FailedPrecondition", "FailedPrecondition"}, output)
}

func (f *filing) resentResult(t *testing.T) {
	f.serve(t, client.Handle("make", func(ctx context.Context, call client.ToolCall, _ any) (string, error) {
		_, err := call.Attach(ctx, "kept.txt", strings.NewReader("kept"))
		f.killAndRestart(mesh.Scheduler)
		return strings.Repeat("long ", 300_000), err
	}))
	f.models.Store("maker", func(turn int, _ string) map[string]any {
		if turn == 0 {
			return callOf("make", map[string]any{})
		}
		return lastWord
	})
	var names []string
	f.finish(t, `
tools: {make: {worker: q}}
agents: {a: {model: p/maker, tools: [make], tool_timeout: 2m}}
steps: [{id: a, agent: a, prompt: Make.}]
output: ${{ steps.a.attachments.map(f, f.name) }}`, &names)
	assert.Equal(t, []string{"kept.txt"}, names)
}
