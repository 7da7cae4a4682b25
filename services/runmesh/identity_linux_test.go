package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/pkg/identity"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
	sandboxbroker "github.com/runmesh/runmesh/services/sandbox-broker"
)

const scopedConfig = `
models:
  providers: {s: {kind: script, file: script.yaml}, far: {kind: script, file: script.yaml}}
  aliases: {abroad: [far/done]}
`

const scopedScript = `
done: [{text: Done.}]
lead:
  - calls: [{tool: delegate, with: {agent: scout, task: Go.}}]
  - &report {text: "${{ toJSON(results) }}"}
scout:
  - calls: [{tool: look}, {tool: work}, {tool: pay}]
  - *report
greedy:
  - calls: [{tool: work}, {tool: child}, {tool: computer, with: {action: screenshot}}, {tool: write_file, with: {path: a, content: b}}]
  - *report
slow: [{text: One two three., delay: 1s, calls: [{tool: work}]}, *report]
parent: [{calls: [{tool: child}]}, *report]
fetcher:
  - calls: [{tool: run_code, with: {language: bash, code: 'cat before; echo > after; eval "$CLIENT"; visit; chat far/done'}}]
  - *report
`

const scopedTools = `
tools:
  look: {http: {url: "%[1]s/look"}, identity: true}
  pay: {http: {url: "%[1]s/pay"}}
  work: {worker: q, sandbox: true, identity: true}
  child: {workflow: child}
`

// scoped is a mesh with a site and a worker, which keep the tokens that they are given.
type scoped struct {
	*client.Client
	*user
	site              string
	toSite, toWorkers chan string
}

func TestAgentsActWithinTheirScopes(t *testing.T) {
	s := &scoped{user: newUser(t), toSite: make(chan string, 16), toWorkers: make(chan string, 16)}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.toSite <- r.Header.Get(identity.Header)
		_, _ = io.WriteString(w, "seen")
	}))
	defer site.Close()
	s.write("script.yaml", scopedScript)
	egress := fmt.Sprintf("egress: {allow_private: [127.0.0.1/32], connect_to: {%[1]q: %[1]q}}\n", site.Listener.Addr())
	address := startProcesses(s.user, scopedConfig+egress).addresses[mesh.APIGateway]
	s.site, s.env = site.URL, append(s.env, "RUNMESH_TOKEN="+meshtest.Token, "RUNMESH_ADDR="+address)
	var err error
	s.Client, err = client.Dial(address, meshtest.Token)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	work := client.Handle("work", func(ctx context.Context, call client.ToolCall, _ any) (string, error) {
		s.toWorkers <- call.Identity
		return "worked", call.Sandbox().WriteFile(ctx, "note", strings.NewReader("x"))
	})
	options := client.WorkerOptions{Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	meshtest.Go(t, func(ctx context.Context) error { return s.Work(ctx, "q", options, work) })
	mustRegister(t, s.Client, "name: child\nsteps: [{id: send, tool: pay}]"+scopedTools, s.site)

	t.Run("a sub-agent's calls are traced to the principal", s.lineage)
	t.Run("every tool that acts needs a scope", s.tools)
	t.Run("what is refused names what was missing", s.refusals)
	t.Run("narrower scopes mean a sandbox to match", s.narrowed)
	assert.Empty(t, s.toSite)
	assert.Empty(t, s.toWorkers)
}

// ask runs the agent lead of some agents, and returns all that the command line prints.
func (s *scoped) ask(t *testing.T, code int, agents, rest string) string {
	u := *s.user
	u.t = t
	if !strings.Contains(rest, "steps:") {
		rest += "\nsteps: [{id: ask, agent: lead, prompt: Go.}]\noutput: ${{ steps.ask.text }}"
	}
	u.write("w.yaml", "name: w\nagents: {"+agents+"}"+fmt.Sprintf(scopedTools, s.site)+rest)
	ran := u.runmesh(code, "run", "w.yaml")
	return ran.stderr + ran.stdout
}

func (s *scoped) lineage(t *testing.T) {
	printed := s.ask(t, 0, `lead: {model: s/lead, subagents: [scout], delegate_scopes: ["models:s:call", "tools:look:invoke", "tools:work:invoke"]},
  scout: {model: s/scout, tools: [look, work, pay]}`, "")
	assert.Regexp(t, "seen.*worked.*The call to pay failed: the agent scout lacks the scope tools:pay:invoke", printed)

	key := strings.TrimSpace(s.runmesh(0, "keys", "mesh").stdout)
	verifier, err := identity.NewVerifier(key)
	require.NoError(t, err)
	require.Len(t, s.toSite, 1)
	require.Len(t, s.toWorkers, 1)
	var runID string
	for tool, token := range map[string]string{"look": <-s.toSite, "work": <-s.toWorkers} {
		call, err := verifier.Call(token, time.Now())
		require.NoError(t, err)
		runID = call.Lineage.Root().RootRun
		run, err := s.Get(t.Context(), runID)
		require.NoError(t, err)
		require.Len(t, call.Lineage, 3)
		assert.NotEmpty(t, run.GetPrincipal())
		assert.Equal(t, []string{run.GetPrincipal(), "lead", "scout", tool}, []string{call.Lineage.Root().Principal, call.Lineage[1].Name, call.Lineage.Actor().Name, call.Tool})

		assert.Regexp(t, `(?s)principal.*ask/scout\[0\].*`+call.Issuer+`.*tool +`+tool, s.runmesh(0, "keys", "verify", token, "--key", key).stdout)
		assert.Contains(t, s.exec(0, "sh", "-c", `echo "$1" | "$0" keys verify - --json --key "$2"`, s.self, token, key).stdout, `"scout"`)
		assert.Contains(t, s.runmesh(1, "keys", "verify", token, "--key", call.Issuer).stderr, "link 1 of the lineage")
	}
	agents := s.runmesh(0, "runs", "agents", runID).stdout
	assert.Regexp(t, `scout.*lacks the scope tools:pay`, agents)
	t.Log(printed, agents)
}

func (s *scoped) tools(t *testing.T) {
	printed := s.ask(t, 0, `lead: {model: s/greedy, tools: [work, child, computer, write_file], scopes: ["models:s:call"]}`, "sandbox: {desktop: true}")
	for _, tool := range []string{"work", "child", "computer", "write_file"} {
		assert.Contains(t, printed, "The call to "+tool+" failed: the agent lead lacks the scope tools:"+tool+":invoke")
	}
}

func (s *scoped) refusals(t *testing.T) {
	const scout = ", scout: {model: s/scout, tools: [look]}"
	for _, c := range []struct {
		code         int
		agents, want string
	}{
		{0, `lead: {model: s/parent, tools: [child], delegate_scopes: []}`, "this run lacks the scope tools:pay:invoke"},
		{0, `lead: {model: s/parent, tools: [child], boundary: {network: false}}`, "pay needs the network, and the boundary.network of an agent above this run is false"},
		{0, `lead: {model: s/lead, subagents: [scout], boundary: {network: false}}` + scout, "above it is false, and it needs the network for the tool look"},
		{1, `lead: {model: s/done, tools: [look, hub.*], boundary: {network: false}}`, "it needs the network for the tool look, the MCP server hub"},
		{1, `lead: {model: abroad, boundary: {providers: [s]}}`, "lacks the scope models:far:call"},
		{1, `lead: {model: s/done, prepare: {model: far/done}, scopes: ["models:s:call"]}`, "lacks the scope models:far:call"},
	} {
		assert.Contains(t, s.ask(t, c.code, c.agents, "mcp: {hub: {url: "+s.site+"}}"), c.want)
	}
}

// visitsSite asks the sandbox's proxy for the site.
const visitsSite = `
visit() {
	local proxy=${http_proxy#http://}
	exec 3<> "/dev/tcp/${proxy%:*}/${proxy#*:}"
	printf 'GET %s/ HTTP/1.0\r\n\r\n' "$SITE" >&3
	head -1 <&3
}`

func (s *scoped) narrowed(t *testing.T) {
	if native, _ := sandboxbroker.Diagnose(t.Context(), t.TempDir()); !native {
		t.Skip("only the native driver enforces a network policy here")
	}
	printed := s.ask(t, 0, `lead: {model: s/fetcher, tools: [run_code], scopes: ["models:s:call", "tools:run_code:invoke", "net:b.test:connect"]}`, fmt.Sprintf(`
sandbox: {network: {allow: [%q, b.test]}, models: ["*"], env: {SITE: %q, CLIENT: %q}}
steps:
  - {id: before, run: echo copied > before}
  - {id: ask, agent: lead, prompt: Go.}
  - {id: after, shell: bash, run: 'eval "$CLIENT"; ls; visit'}
output: "${{ steps.ask.text }} files: ${{ steps.after.stdout }}"`, strings.TrimPrefix(s.site, "http://"), s.site, sandboxClient+visitsSite))
	assert.Regexp(t, `(?s)copied.*403.*lacks the scope models:far:call.* files: before\\nHTTP/1.. 200`, printed)
	require.Len(t, s.toSite, 1)
	<-s.toSite
}

func TestAnAgentThatOutlivesItsScopesCallsNothing(t *testing.T) {
	u := newUser(t)
	u.write("script.yaml", scopedScript)
	c, err := client.Dial(startProcesses(u, scopedConfig+"limits: {agent_life: 2s}\n").addresses[mesh.APIGateway], meshtest.Token)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	work := client.Handle("work", func(context.Context, client.ToolCall, any) (bool, error) {
		return assert.Fail(t, "the worker was called"), nil
	})
	options := client.WorkerOptions{Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	meshtest.Go(t, func(ctx context.Context) error { return c.Work(ctx, "q", options, work) })
	mustRegister(t, c, "name: w\ntools: {work: {worker: q}}\nagents: {slow: {model: s/slow, tools: [work]}}\nsteps: [{id: ask, agent: slow, prompt: Go.}]")
	failure := runToEnd(t, c, "w").GetError()
	assert.Equal(t, "denied", failure.GetCode())
	assert.Contains(t, failure.GetMessage(), "raise limits.agent_life")
}
