package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/meshtest"
)

// asRunmesh makes the test binary stand for runmesh, which spares the tests a build.
const asRunmesh = "TEST_AS_RUNMESH"

func TestMain(m *testing.M) {
	if os.Getenv(asRunmesh) != "" {
		main()
	}
	os.Exit(m.Run())
}

// anyMachine is the config with which commands run where there is no native sandbox too.
const anyMachine = "sandboxes: {default: local, allow_local: true}\n"

// user is someone at a shell, in an empty folder, with a data folder of their own.
type user struct {
	t         *testing.T
	dir, self string
	env       []string
	// confine, when set, changes each of the user's commands before it starts.
	confine func(*exec.Cmd)
}

func newUser(t *testing.T) *user {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "RUNMESH_") || strings.Contains(variable, "_API_KEY=")
	})
	env = append(env, asRunmesh+"=1", "RUNMESH_DATA="+t.TempDir(), "GORACE=atexit_sleep_ms=0")
	return &user{t: t, dir: t.TempDir(), self: self, env: env}
}

func (u *user) data() string {
	at := slices.IndexFunc(u.env, func(variable string) bool { return strings.HasPrefix(variable, "RUNMESH_DATA=") })
	return strings.TrimPrefix(u.env[at], "RUNMESH_DATA=")
}

func (u *user) write(name, content string) {
	path := filepath.Join(u.dir, name)
	require.NoError(u.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(u.t, os.WriteFile(path, []byte(content), 0o644))
}

func (u *user) read(name string) string {
	content, err := os.ReadFile(filepath.Join(u.dir, name))
	require.NoError(u.t, err)
	return string(content)
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(u.t.Context(), program, args...)
	command.Dir, command.Env = u.dir, u.env
	if u.confine != nil {
		u.confine(command)
	}
	return command
}

type result struct {
	stdout, stderr string
}

// exec runs a program to its end, and requires its exit code.
func (u *user) exec(code int, program string, args ...string) result {
	u.t.Helper()
	var stdout, stderr strings.Builder
	command := u.command(program, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	require.Equal(u.t, code, command.ProcessState.ExitCode(), "%v: %v\n%s%s", args, err, &stdout, &stderr)
	return result{stdout.String(), stderr.String()}
}

func (u *user) runmesh(code int, args ...string) result {
	u.t.Helper()
	return u.exec(code, u.self, args...)
}

// background is a runmesh whose two outputs can be read as it writes them.
type background struct {
	t       *testing.T
	command *exec.Cmd
	output  *bufio.Reader
}

func (u *user) start(args ...string) *background {
	command := u.command(u.self, args...)
	output, err := command.StdoutPipe()
	require.NoError(u.t, err)
	command.Stderr = command.Stdout
	require.NoError(u.t, command.Start())
	u.t.Cleanup(func() { _ = command.Wait() })
	return &background{u.t, command, bufio.NewReader(output)}
}

// await reads up to the line that matches, and returns the match's last group.
func (b *background) await(pattern string) string {
	b.t.Helper()
	for seen, wanted := "", regexp.MustCompile(pattern); ; {
		line, err := b.output.ReadString('\n')
		seen += line
		require.NoError(b.t, err, "no line matched %s:\n%s", pattern, seen)
		if match := wanted.FindStringSubmatch(line); match != nil {
			return match[len(match)-1]
		}
	}
}

// end requires the exit code, and returns the rest of the output.
func (b *background) end(code int) string {
	b.t.Helper()
	rest, err := io.ReadAll(b.output)
	require.NoError(b.t, err)
	_ = b.command.Wait()
	require.Equal(b.t, code, b.command.ProcessState.ExitCode(), "%s", rest)
	return string(rest)
}

func (b *background) interrupt() {
	require.NoError(b.t, b.command.Process.Signal(os.Interrupt))
}

func (b *background) terminate() {
	require.NoError(b.t, b.command.Process.Signal(syscall.SIGTERM))
}

const freePort = "127.0.0.1:0"

const echoWorkflow = "name: echo\nsteps: [{id: same, set: \"${{ input }}\"}]\noutput: ${{ steps.same }}\n"

func TestInitWritesAnExampleThatRuns(t *testing.T) {
	u := newUser(t)
	assert.Contains(t, u.runmesh(0, "init", "my agent").stdout, "runmesh run 'my agent/workflow.yaml'\n")
	u.write("my agent/runmesh.yaml", u.read("my agent/runmesh.yaml")+anyMachine)

	ran := u.runmesh(0, "run", "my agent/workflow.yaml")
	assert.JSONEq(t, `{"answer": "There are 1229 primes below 10000, and the largest is 9973."}`, ran.stdout)
	assert.Contains(t, ran.stderr, "config: my agent/runmesh.yaml")
	assert.Contains(t, u.runmesh(0, "run", "my agent/workflow.yaml", "--input", `{"below": 100}`).stdout, "25 primes below 100,")
}

func TestInitOverwritesNothing(t *testing.T) {
	u := newUser(t)
	u.write("script.yaml", "mine")
	assert.Contains(t, u.runmesh(2, "init").stderr, "script.yaml: file already exists")
	assert.Equal(t, "mine", u.read("script.yaml"))
	assert.NoFileExists(t, filepath.Join(u.dir, "workflow.yaml"))
}

func TestRunKeepsJSONExactAndTheRun(t *testing.T) {
	u := newUser(t)
	u.write("echo.yaml", echoWorkflow)
	u.write("input.json", "\ufeff{\r\n\"z\": 9007199254740993, \"a\": \"<é>\\u001b[2J\u009b\"\r\n}")
	const want = "{\n  \"z\": 9007199254740993,\n  \"a\": \"<é>\\u001b[2J\\u009b\"\n}\n"
	assert.Equal(t, want, u.runmesh(0, "run", "echo.yaml", "--input", "@input.json", "--idempotency-key", "once").stdout)
	assert.Equal(t, want, u.runmesh(0, "run", "echo", "--idempotency-key", "once").stdout, "the key names the first run")

	var listed struct{ Runs []struct{ ID string } }
	require.NoError(t, json.Unmarshal([]byte(u.runmesh(0, "runs", "list", "--json").stdout), &listed))
	require.Len(t, listed.Runs, 1)
	assert.Regexp(t, `status +completed\n(?s:.*)"z": 9007199254740993`, u.runmesh(0, "runs", "show", listed.Runs[0].ID).stdout)
}

func TestAFailedRunExitsWithOne(t *testing.T) {
	u := newUser(t)
	u.write("runmesh.yaml", anyMachine)
	u.write("fails.yaml", `{name: fails, steps: [{id: bad, run: "printf '\\033]0;owned\\007' >&2; exit 9"}]}`)
	failed := u.runmesh(1, "run", "fails.yaml")
	assert.Empty(t, failed.stdout)
	assert.Regexp(t, `error: step bad failed \(exit_status\).*9.*␛]0;owned␇`, failed.stderr)
	assert.NotContains(t, failed.stderr, "\x1b")
}

func TestMistakesGetTheirCodeAndCause(t *testing.T) {
	u := newUser(t)
	u.write("echo.yaml", echoWorkflow)
	u.write("a/same.txt", "")
	u.write("b/same.txt", "")
	u.write("typo.yaml", "name: typo\nsteps:\n  - {id: a, set: 1, timout: 5s}\n")
	u.write("huge.yaml", strings.Repeat("#", 10<<20))
	for _, test := range []struct {
		args    string
		code    int
		message string
	}{
		{"run", 2, "name a workflow file"},
		{"runs shw", 2, `unknown command "shw"`},
		{"runs list --status faild", 2, `did you mean "failed"?`},
		{"runs list --since yesterday", 2, "like 2h or 7d"},
		{"runs list --metadata team", 2, "KEY=VALUE"},
		{"runs signal absent", 2, "name a run's id and an event"},
		{"runs signal absent go --payload {", 2, "--payload is not JSON"},
		{"secrets set KEY", 2, "the value is empty"},
		{"dev --watch echo.yaml", 2, "--watch takes a folder"},
		{"graph typo.yaml", 2, "typo.yaml:3:21: "},
		{"serve shceduler", 2, `did you mean "scheduler"?`},
		{"dev --log-format xml", 2, "expected text or json"},
		{"run echo.yaml --input {a:1}", 2, "--input is not JSON: 1:2"},
		{"run echo.yaml --attach a", 2, "a is a folder"},
		{"run echo.yaml --attach a/same.txt --attach b/same.txt", 2, "would both be same.txt"},
		{"run echo.yaml --config typo.yaml", 2, "typo.yaml:1:1: "},
		{"run typo.yaml", 2, "\ntypo.yaml:3:21: "},
		{"run huge.yaml", 2, "limits.workflow_source"},
		{"run absent.yaml", 3, "absent.yaml: no such file"},
		{"run absent", 3, `"absent"`},
		{"runs watch absent", 3, `"absent"`},
	} {
		assert.Contains(t, u.runmesh(test.code, strings.Fields(test.args)...).stderr, test.message, test.args)
	}
}

func TestEveryBadFileIsReportedAndTheRestGoOn(t *testing.T) {
	u := newUser(t)
	u.write("all/a.yaml", "name: a\nsteps:\n  - {id: x}\n  - {id: y, set: 1, timout: 5s}\n")
	u.write("all/b.yml", "name: b\nsteps: [\n")
	u.write("all/echo.yaml", echoWorkflow)
	u.write("all/input.json", `{"n": 1}`)
	for _, verb := range []string{"validate", "register"} {
		checked := u.runmesh(2, verb, "all")
		assert.Regexp(t, `(?m)^all/a.yaml:3:\d+: .*\nall/a.yaml:4:\d+: .*\nall/b.yml:\d+:\d+: `, checked.stderr)
		assert.Contains(t, checked.stderr, "skipped all/input.json")
		assert.Contains(t, checked.stdout, "✓ all/echo.yaml")
	}
	assert.Regexp(t, `^NAME .*\necho .*\n(pattern-.* built in .*\n)+$`, u.runmesh(0, "workflows", "list").stdout)
}

// writeGate writes a workflow that needs the config beside it, and waits for the file "open".
func (u *user) writeGate() {
	u.write("project/runmesh.yaml", anyMachine)
	u.write("project/gate.yaml", `
name: gate
steps:
  - id: wait
    run: echo waiting; until test -e "$GATE"; do sleep 0.05; done; echo through
    env: {GATE: "`+filepath.Join(u.dir, "open")+`"}
output: ${{ steps.wait.stdout }}
`)
}

// abandon starts a run of the gate, and ends its command with a signal.
func (u *user) abandon(signal os.Signal, args ...string) (id string) {
	u.writeGate()
	run := u.start(append([]string{"run", "project/gate.yaml"}, args...)...)
	id = run.await(`^run (\S+) of gate`)
	require.NoError(u.t, run.command.Process.Signal(signal))
	_ = run.command.Wait()
	return id
}

func TestARunIsTakenUpWithItsOwnConfig(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Kill} {
		t.Run(signal.String(), func(t *testing.T) {
			u := newUser(t)
			id := u.abandon(signal, "--idempotency-key", "once")
			own, moved := filepath.Join(u.dir, "project/runmesh.yaml"), filepath.Join(u.dir, "moved.yaml")
			u.write("open", "")
			u.dir = t.TempDir()
			u.write("runmesh.yaml", "drain_timeout: 1s\n")
			assert.Contains(t, u.runmesh(2, "run", "gate", "--idempotency-key", "once").stderr, "runmesh runs watch "+id)

			require.NoError(t, os.Rename(own, moved))
			assert.Contains(t, u.runmesh(3, "runs", "watch", id).stderr, own+", which is gone")
			require.NoError(t, os.Rename(moved, own))
			assert.Contains(t, u.runmesh(0, "runs", "watch", id).stdout, "through")

			require.NoError(t, os.Remove(own))
			assert.Contains(t, u.runmesh(0, "runs", "watch", id).stdout, "through", "a run that has ended needs no config")
		})
	}
}

func TestTheConfigFlagGoesBeforeARunsOwn(t *testing.T) {
	u := newUser(t)
	id := u.abandon(syscall.SIGTERM)
	require.NoError(t, os.Rename(filepath.Join(u.dir, "project"), filepath.Join(u.dir, "moved")))
	u.write("open", "")
	assert.Contains(t, u.runmesh(0, "runs", "watch", id, "--config", "moved/runmesh.yaml").stdout, "through")
}

func TestARunWithNoConfigIsTakenUpWithNone(t *testing.T) {
	u := newUser(t)
	silent := meshtest.Listen(t)
	u.env = append(u.env, "OLLAMA_HOST=http://"+silent.Addr().String())
	u.write("ask.yaml", "name: ask\nagents: {a: {model: ollama/m}}\nsteps: [{id: ask, agent: a, prompt: Go.}]\n")
	first := u.start("run", "ask.yaml")
	id := first.await(`^run (\S+) of ask`)
	first.terminate()
	first.end(130)

	u.write("runmesh.yaml", anyMachine)
	second := u.start("runs", "watch", id)
	assert.Equal(t, "none", second.await(`config: (\S+)`))
	second.interrupt()
	second.end(130)
}

func TestDevTakesUpRunsOnlyUnderTheirOwnConfig(t *testing.T) {
	u := newUser(t)
	id := u.abandon(syscall.SIGTERM)
	args := []string{"dev", "--http", freePort, "--grpc", freePort, "--nats", freePort}
	refusal := u.runmesh(2, args...).stderr
	assert.Contains(t, refusal, "runmesh runs watch "+id)
	assert.Regexp(t, `runmesh dev --config .*/project/runmesh.yaml`, refusal)

	server := u.start(append(args, "--config", "project/runmesh.yaml")...)
	server.await("is ready")
	u.write("open", "")
	assert.Contains(t, u.runmesh(0, "runs", "watch", id).stdout, "through")
	require.Eventually(t, func() bool {
		refusal, _ := u.command(u.self, args...).CombinedOutput()
		return strings.Contains(string(refusal), "another runmesh is using")
	}, time.Minute, 10*time.Millisecond, "once the run has ended, only the running server stands in the way")
}

func TestARunOutlivesTheReaderOfItsProgress(t *testing.T) {
	u := newUser(t)
	u.writeGate()
	reader, closed, err := os.Pipe()
	require.NoError(t, err)
	defer closed.Close()
	require.NoError(t, reader.Close())
	u.write("open", "")

	run := u.command(u.self, "run", "project/gate.yaml")
	run.Stderr = closed
	output, err := run.Output()
	require.NoError(t, err)
	assert.JSONEq(t, `"waiting\nthrough\n"`, string(output))

	run = u.command(u.self, "run", "project/gate.yaml")
	run.Stdout, run.Stderr = closed, closed
	require.EqualError(t, run.Run(), "exit status 141")
	assert.Equal(t, 2, strings.Count(u.runmesh(0, "runs", "list").stdout, "completed"))
}

func TestARunWhoseCommandWasTerminatedCanBeTakenUp(t *testing.T) {
	u := newUser(t)
	u.writeGate()
	u.write("echo.yaml", echoWorkflow)
	first := u.start("run", "project/gate.yaml")
	id := first.await(`^run (\S+) of gate`)
	first.await(`\[wait\] \| waiting`)

	assert.Regexp(t, id+` +gate +running`, u.runmesh(0, "runs", "list").stdout, "a look-up shares the first command's mesh")
	second := u.start("run", "echo.yaml")
	second.await("waiting for another runmesh command")
	second.interrupt()
	second.end(130)

	first.terminate()
	assert.Contains(t, first.end(130), "runmesh runs watch "+id+"\n")
	u.write("open", "")
	u.runmesh(0, "run", "echo.yaml")
	assert.Regexp(t, `status +(running|waiting)`, u.runmesh(0, "runs", "show", id).stdout, "another project's config never touches the run")
	assert.JSONEq(t, `"waiting\nthrough\n"`, u.runmesh(0, "runs", "watch", id).stdout)
}

func TestTheConfigThatAServerLoadedIsNotCalledUnused(t *testing.T) {
	u := newUser(t)
	u.write("echo.yaml", echoWorkflow)
	u.write("runmesh.yaml", anyMachine)
	u.start("dev", "--http", freePort, "--grpc", freePort, "--nats", freePort).await(`token +in (.+)`)
	assert.Regexp(t, "using `runmesh dev` at [0-9.:]+\n", u.runmesh(0, "run", "echo.yaml").stderr)
}

func TestCommandsFindARunningServer(t *testing.T) {
	u := newUser(t)
	u.write("echo.yaml", echoWorkflow)
	dev := u.start("dev", "--http", freePort, "--grpc", freePort, "--nats", freePort)
	address, tokenFile := dev.await(`gRPC +(\S+)`), dev.await(`token +in (.+)`)
	assert.FileExists(t, tokenFile)

	u.write("runmesh.yaml", anyMachine)
	assert.Contains(t, u.runmesh(0, "run", "echo.yaml").stderr, address+", which has its own config: runmesh.yaml is not used")
	assert.Regexp(t, `^echo\s`, u.runmesh(0, "__complete", "run", "ec").stdout)
	assert.Regexp(t, `^run_\w+\techo · completed`, u.runmesh(0, "__complete", "runs", "watch", "").stdout)
	assert.Contains(t, u.runmesh(0, "keys", "nats").stdout, `"stream": "EVENTS"`)

	u.env = append(u.env, "RUNMESH_ADDR="+address, "RUNMESH_TOKEN=wrong")
	assert.Contains(t, u.runmesh(4, "runs", "list").stderr, "check RUNMESH_TOKEN")
	dev.interrupt()
	dev.end(0)
	assert.Contains(t, u.runmesh(4, "run", "echo").stderr, address+" is not available")
}

func TestDoctorJudgesTheConfiguredDriver(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "OPENAI_API_KEY=not-to-be-shown")
	u.write("runmesh.yaml", anyMachine)
	report := u.runmesh(0, "doctor").stdout
	assert.Regexp(t, `no isolation(?s:.*)ANTHROPIC_API_KEY is not set(?s:.*)GEMINI_API_KEY is not set(?s:.*)OPENAI_API_KEY is set`, report)
	assert.NotContains(t, report, "not-to-be-shown")

	u.write("runmesh.yaml", "sandboxes: {default: local}")
	refused := u.runmesh(1, "doctor")
	assert.Contains(t, refused.stdout+refused.stderr, "allow_local")
}
