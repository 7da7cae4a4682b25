package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

func TestSandboxesForDirectUse(t *testing.T) {
	f := newFiling(t)
	t.Run("commands", f.directCommands)
	t.Run("background processes", f.directBackground)
	t.Run("a caller who stops reading", f.directStalledReader)
	t.Run("files", f.directFiles)
	t.Run("REST", f.directREST)
	t.Run("refusals", f.directRefusals)
	t.Run("labels, lifetime and a restart", f.directLife)
}

func (f *filing) sandbox(t *testing.T, request *sandboxv1.CreateSandboxRequest) client.DirectSandbox {
	t.Helper()
	sandbox, err := f.CreateSandbox(f.ctx, request)
	require.NoError(t, err)
	t.Cleanup(func() { _ = sandbox.Kill(f.ctx) })
	return sandbox
}

func (f *filing) sh(t *testing.T, sandbox client.DirectSandbox, script string) string {
	t.Helper()
	exit, err := sandbox.Run(f.ctx, client.Command{Script: script})
	require.NoError(t, err)
	require.Zero(t, exit.Code, "%s", exit.Stderr)
	return string(exit.Stdout)
}

func (f *filing) directCommands(t *testing.T) {
	s := f.sandbox(t, &sandboxv1.CreateSandboxRequest{Env: map[string]string{"A": "$(one)", "B": "two"}})
	exit, err := s.Run(f.ctx, client.Command{Script: `printf '%s %s \377' "$A" "$B"; echo bad >&2; exit 3`, Env: map[string]string{"B": "2"}})
	require.NoError(t, err)
	assert.Equal(t, []any{3, "$(one) 2 \xff", "bad\n"}, []any{exit.Code, string(exit.Stdout), string(exit.Stderr)})

	large := bytes.Repeat([]byte("\x00é\xff"), 1<<20)
	exit, err = s.Run(f.ctx, client.Command{Script: "cat", Stdin: bytes.NewReader(large)})
	require.NoError(t, err)
	assert.True(t, bytes.Equal(large, exit.Stdout), "a caller in the foreground misses nothing")

	question, answer := io.Pipe()
	said, says := io.Pipe()
	go func() {
		_, _ = io.CopyN(io.Discard, said, 5)
		_, _ = io.WriteString(answer, "Ada\n")
	}()
	exit, err = s.Run(f.ctx, client.Command{Script: `printf name?; read name; echo "$name" >&2`, Stdin: question, Stdout: says})
	require.NoError(t, err)
	assert.Equal(t, "Ada\n", string(exit.Stderr), "output streams, and input follows it")

	exit, err = s.Run(f.ctx, client.Command{Script: "sleep 600", Timeout: 50 * time.Millisecond})
	ended, _ := errors.AsType[*client.ProcessError](err)
	require.NotNil(t, ended, "%v", err)
	assert.Equal(t, []any{"timeout", -1}, []any{ended.Cause.GetCode(), exit.Code})

	ctx, leave := context.WithCancel(f.ctx)
	_, err = s.Run(ctx, client.Command{Script: "mkfifo held; exec 3<> held; sleep 600 & echo ready; wait", Stdout: onWrite(leave)})
	require.ErrorIs(t, err, context.Canceled)
	f.sh(t, s, "exec 4<> held 5< held 4>&-; cat <&5")
}

type onWrite func()

func (call onWrite) Write(data []byte) (int, error) {
	call()
	return len(data), nil
}

func (f *filing) directBackground(t *testing.T) {
	s := f.sandbox(t, nil)
	f.sh(t, s, "mkfifo gate")
	waiter, err := s.Start(f.ctx, client.Command{Script: "echo before; cat gate; exit 4"})
	require.NoError(t, err)
	sleeper, err := s.Start(f.ctx, client.Command{Script: "sleep 600"})
	require.NoError(t, err)
	f.sh(t, s, "echo after > gate")
	for range 2 {
		exit, err := f.Sandbox(s.ID).Attach(f.ctx, waiter, nil, nil, nil)
		require.NoError(t, err)
		assert.Equal(t, []any{4, "before\nafter\n"}, []any{exit.Code, string(exit.Stdout)})
	}

	for _, running := range []bool{true, false} {
		killed, err := s.KillProcess(f.ctx, sleeper)
		require.NoError(t, err)
		assert.Equal(t, running, killed)
	}
	processes, err := s.Processes(f.ctx)
	require.NoError(t, err)
	require.Len(t, processes, 4)
	assert.Equal(t, []any{sleeper, "cancelled"}, []any{processes[2].GetId(), processes[2].GetExit().GetError().GetCode()})

	loud, err := s.Start(f.ctx, client.Command{Script: "head -c 5000000 /dev/zero; echo end"})
	require.NoError(t, err)
	for range 2 {
		skipped := 0
		exit, err := s.Attach(f.ctx, loud, nil, nil, func(bytes int64) { skipped += int(bytes) })
		require.NoError(t, err)
		assert.Equal(t, 5000004, skipped+len(exit.Stdout))
	}
	_, stream := f.rest(t, "GET", "/v1/sandboxes/"+s.ID+"/processes/"+loud+"/stream", "")
	assert.Contains(t, stream, "event: skipped")
	assert.Less(t, len(stream), 2<<20)
	_, stream = f.rest(t, "GET", "/v1/sandboxes/"+s.ID+"/processes/"+loud+"/stream?offset=5000001", "")
	assert.Contains(t, stream, `"stdout":"bmQK"`)

	_, err = s.Start(f.ctx, client.Command{Script: "true", Dir: "nope"})
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
	assert.ErrorContains(t, err, "cannot start in")
}

func (f *filing) directStalledReader(t *testing.T) {
	s := f.sandbox(t, nil)
	for code, timeout := range map[string]time.Duration{"cancelled": 0, "timeout": time.Second} {
		reading, resume, ran := make(chan struct{}), make(chan struct{}), make(chan error, 1)
		stall := onWrite(sync.OnceFunc(func() {
			close(reading)
			<-resume
		}))
		go func() {
			_, err := s.Run(f.ctx, client.Command{Script: "yes", Stdout: stall, Timeout: timeout})
			ran <- err
		}()
		<-reading
		processes, err := s.Processes(f.ctx)
		require.NoError(t, err)
		id := processes[len(processes)-1].GetId()
		if timeout == 0 {
			_, err = s.KillProcess(f.ctx, id)
			require.NoError(t, err)
		}
		_, watched := s.Attach(f.ctx, id, io.Discard, nil, nil)
		close(resume)
		for _, err := range []error{watched, <-ran} {
			ended, _ := errors.AsType[*client.ProcessError](err)
			require.NotNil(t, ended, "%v", err)
			assert.Equal(t, code, ended.Cause.GetCode())
		}
	}
}

func (f *filing) directFiles(t *testing.T) {
	s := f.sandbox(t, nil)
	const odd = "deep/-a b\n$(c)"
	content := bytes.Repeat([]byte{0, 255, 10}, 400_000)
	require.NoError(t, s.WriteFile(f.ctx, odd, bytes.NewReader(content)))
	cut := errors.New("cut off")
	require.ErrorIs(t, s.WriteFile(f.ctx, odd, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(cut))), cut)
	var read bytes.Buffer
	require.NoError(t, s.ReadFile(f.ctx, "/workspace/"+odd, &read))
	assert.True(t, bytes.Equal(content, read.Bytes()))

	f.sh(t, s, "mkdir list; cd list; mkdir .dir; ln -s nowhere link; printf 12 > '*'; printf 123 > 'a\nb'")
	entries, err := s.ListFiles(f.ctx, "list")
	require.NoError(t, err)
	var seen []any
	for _, entry := range entries {
		seen = append(seen, entry.GetName(), strings.TrimPrefix(entry.GetKind().String(), "ENTRY_KIND_"), int(entry.GetSize()))
	}
	assert.Equal(t, []any{"*", "FILE", 2, ".dir", "FOLDER", 0, "a\nb", "FILE", 3, "link", "LINK", 0}, seen)

	require.NoError(t, s.DeleteFile(f.ctx, "list"))
	assert.Equal(t, codes.NotFound, status.Code(s.DeleteFile(f.ctx, "list")))
	assert.Equal(t, codes.NotFound, status.Code(s.ReadFile(f.ctx, "list/link", io.Discard)))
	assert.ErrorContains(t, s.ReadFile(f.ctx, "deep", io.Discard), "it is a folder")
	for _, path := range []string{"/mnt/output/x", "$RUNMESH_OUTPUT/x", "../mnt//output/x"} {
		assert.Equal(t, codes.InvalidArgument, status.Code(s.WriteFile(f.ctx, path, strings.NewReader("x"))), path)
	}

	for _, path := range []string{"/workspace", "/workspace/", "."} {
		f.sh(t, s, "touch .hidden ./-f; ln -s . self")
		require.NoError(t, s.DeleteFile(f.ctx, "self"))
		assert.Contains(t, f.sh(t, s, "ls -A"), ".hidden")
		require.NoError(t, s.DeleteFile(f.ctx, path))
		assert.Empty(t, f.sh(t, s, "ls -A"), path)
	}
	f.sh(t, s, `rmdir "$PWD"`)
	require.NoError(t, s.WriteFile(f.ctx, "back", strings.NewReader("again")))
	assert.Equal(t, "again", f.sh(t, s, "cat back"))
}

func (f *filing) rest(t *testing.T, method, path, body string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(f.ctx, method, "http://"+f.http+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+meshtest.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(text)
}

func (f *filing) directREST(t *testing.T) {
	ok := func(method, path, body string) string {
		code, text := f.rest(t, method, path, body)
		require.Equal(t, http.StatusOK, code, text)
		return text
	}
	var made struct{ ID string }
	require.NoError(t, json.Unmarshal([]byte(ok("POST", "/v1/sandboxes", `{"env": {"K": "private"}, "lifetime": "600s"}`)), &made))
	at := "/v1/sandboxes/" + made.ID
	assert.NotContains(t, ok("GET", at, ""), "private")
	ok("PUT", at+"/files?path=a%20b", "<h1>")
	ok("PUT", at+"/files?path=empty", "")
	assert.Equal(t, "<h1>", ok("GET", at+"/files?path=a%20b", ""))
	assert.Empty(t, ok("GET", at+"/files?path=empty", ""))
	assert.Contains(t, ok("GET", at+"/files:list", ""), `"a b"`)
	assert.Contains(t, ok("POST", at+":run", `{"script": "cat", "stdin": "aGk="}`), `"stdout":"aGk="`)
	assert.Regexp(t, `(?s)^event: started\n.*id: 2\nevent: stdout\n.*event: exit\n`, ok("POST", at+":exec", `{"script": "printf hi"}`))
	assert.Contains(t, ok("GET", "/v1/sandbox-providers", ""), `"isDefault":true`)
	assert.Contains(t, ok("POST", at+":run", `{"script": "yes"}`), `"code":"too_large"`)
	for _, call := range [][3]string{
		{"/v1/sandboxes:kill?labels=team=a", `{"all": true}`, "takes no query"},
		{at + ":exec?cwd=a", `{"script": "true"}`, "takes no query"},
		{"/v1/sandboxes:kill", "", "set all to true"},
		{"/v1/sandboxes:kill", `{"provider": "nativ"}`, "did you mean"},
	} {
		code, text := f.rest(t, "POST", call[0], call[1])
		assert.Equal(t, http.StatusBadRequest, code, call)
		assert.Contains(t, text, call[2])
	}
	ok("DELETE", at, "")
	for _, call := range [][2]string{{"GET", at}, {"POST", at + ":exec"}, {"GET", at + "/files?path=a"}, {"PUT", at + "/files?path=a"}} {
		code, _ := f.rest(t, call[0], call[1], `{"script": "true"}`)
		assert.Equal(t, http.StatusNotFound, code, call)
	}
}

func (f *filing) directRefusals(t *testing.T) {
	for message, request := range map[string]*sandboxv1.CreateSandboxRequest{
		"did you mean":         {Provider: "nativ"},
		"sandboxes.docker":     {Provider: "docker"},
		"at least 4 MiB":       {Limits: &sandboxv1.Limits{Memory: 1}},
		"at least 1 MiB":       {Limits: &sandboxv1.Limits{Disk: 1}},
		"at most 4194304":      {Limits: &sandboxv1.Limits{Pids: 99999999}},
		"8192, not 0.001":      {Limits: &sandboxv1.Limits{Cpus: 0.001}},
		"8192, not +Inf":       {Limits: &sandboxv1.Limits{Cpus: math.Inf(1)}},
		"at most 24h0m0s":      {Lifetime: durationpb.New(1000 * time.Hour)},
		"there is no snapshot": {From: "nothing"},
		"there is no secret":   {Secrets: []string{"NOTHING"}},
		"cannot be the name":   {Env: map[string]string{"A=B": ""}},
		"sandbox.network":      {Network: &sandboxv1.Network{Allow: []*sandboxv1.HostRule{{Host: "not a host"}}}},
	} {
		_, err := f.CreateSandbox(f.ctx, request)
		assert.ErrorContains(t, err, message)
		assert.Contains(t, []codes.Code{codes.InvalidArgument, codes.NotFound}, status.Code(err), message)
	}
	assert.Empty(t, f.listed(t, nil), "what cannot start leaves nothing")
	assert.Equal(t, codes.FailedPrecondition, status.Code(f.sandbox(t, nil).Desktop().Type(f.ctx, "a")))
}

func (f *filing) listed(t *testing.T, labels map[string]string) (ids []string) {
	for sandbox, err := range f.Sandboxes(f.ctx, client.SandboxFilter{Labels: labels}) {
		require.NoError(t, err)
		ids = append(ids, sandbox.GetId())
	}
	return ids
}

func (f *filing) directLife(t *testing.T) {
	red, blue := map[string]string{"team": "red"}, map[string]string{"team": "blue"}
	kept, brief, doomed := f.sandbox(t, &sandboxv1.CreateSandboxRequest{Labels: red}), f.sandbox(t, nil), f.sandbox(t, &sandboxv1.CreateSandboxRequest{Labels: blue})
	assert.Equal(t, []string{kept.ID}, f.listed(t, red))
	outcome, err := f.KillSandboxes(f.ctx, client.SandboxFilter{Labels: blue})
	require.NoError(t, err)
	assert.Equal(t, []string{doomed.ID}, outcome.GetKilled())

	shorten := onWrite(func() {
		_, err := brief.Extend(f.ctx, time.Millisecond)
		assert.NoError(t, err)
	})
	_, err = brief.Run(f.ctx, client.Command{Script: "echo ready; sleep 600", Stdout: shorten})
	assert.ErrorContains(t, err, "end of its lifetime")

	f.sh(t, kept, "echo still > file")
	f.killAndRestart(mesh.SandboxBroker)
	assert.Equal(t, "still\n", f.sh(t, kept, "cat file"))
	assert.Equal(t, []string{kept.ID}, f.listed(t, nil))
}

func TestSandboxesFromTheCommandLine(t *testing.T) {
	u := newUser(t)
	u.write("runmesh.yaml", anyMachine)
	u.write("notes.txt", "a\x00b")
	id := strings.TrimSpace(u.runmesh(0, "sandboxes", "create", "--env", "LIST=a,b", "--label", "team=red", "--lifetime", "10m").stdout)
	u.runmesh(0, "sandboxes", "put", id, "in/notes", "notes.txt")
	assert.Equal(t, "a\x00b", u.runmesh(0, "sandboxes", "get", id, "in/notes").stdout)
	assert.Regexp(t, `3 +notes`, u.runmesh(0, "sandboxes", "ls", id, "in").stdout)
	assert.Equal(t, result{"a,b\n", "oh\n"}, u.runmesh(7, "sandboxes", "exec", id, "echo $LIST; echo oh >&2; exit 7"))
	assert.Equal(t, "$LIST it's\n", u.runmesh(0, "sandboxes", "exec", id, "--", "echo", "$LIST", "it's").stdout)
	assert.Contains(t, u.runmesh(2, "sandboxes", "exec", "--background", id, "true").stderr, "runmesh dev")
	assert.Regexp(t, id+` +local .* team=red`, u.runmesh(0, "sandboxes", "list").stdout)
	assert.Regexp(t, `local +1 .*NO ISOLATION`, u.runmesh(0, "sandboxes", "providers").stdout)
	u.runmesh(2, "sandboxes", "kill", "--label", "team=red")
	u.runmesh(0, "sandboxes", "kill", "--all")
	u.runmesh(3, "sandboxes", "exec", id, "true")
}

func TestBackgroundProcessesFromTheCommandLine(t *testing.T) {
	u := newUser(t)
	u.write("runmesh.yaml", anyMachine)
	args, _ := dev(u)
	u.start(args...).await("is ready")
	id := strings.TrimSpace(u.runmesh(0, "sandboxes", "create").stdout)

	loud := strings.TrimSpace(u.runmesh(0, "sandboxes", "exec", "--background", id, "seq 1 500000").stdout)
	u.runmesh(0, "sandboxes", "attach", id, loud)
	assert.Regexp(t, `skipped \d+ bytes`, u.runmesh(0, "sandboxes", "attach", id, loud).stderr)
	stopped := u.runmesh(0, "sandboxes", "stop", id, loud)
	assert.Contains(t, stopped.stdout+stopped.stderr, "had already ended")

	start := u.command(u.self, "sandboxes", "exec", "--background", "-i", id, "cat")
	input, err := start.StdinPipe()
	require.NoError(t, err)
	printed, err := start.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, start.Start())
	var process string
	_, err = fmt.Fscanln(printed, &process)
	require.NoError(t, err, "the id comes while the input is open")
	_, _ = io.WriteString(input, "late")
	require.NoError(t, errors.Join(input.Close(), start.Wait()))
	assert.Equal(t, "late", u.runmesh(0, "sandboxes", "attach", id, process).stdout)
}
