package workflow

import (
	"regexp"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/internal/pattern"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// The runtimes that the broker knows by name. Any other is a script.
const (
	ClaudeCode = "claude-code"
	Codex      = "codex"
	// ScriptRuntime is the name of one that is given as a script.
	ScriptRuntime = "command"
)

// nearNames are what people write for a known runtime. As a command, `claude` would wait for the end of its input.
var nearNames = map[string]string{
	"claude": ClaudeCode, "claude code": ClaudeCode, "claude_code": ClaudeCode, "claudecode": ClaudeCode, ClaudeCode: ClaudeCode, Codex: Codex,
}

// runtimeTurns is the default of `max_turns` for a runtime, which takes one for each file that it looks at.
const runtimeTurns = 100

// Runtime is a program in the sandbox that does an agent's work.
type Runtime struct {
	Name, Script, Cwd string
	// Analyzes is set for one that is to change nothing.
	Analyzes bool
	// Instructions are the preset's.
	Instructions string
	// Allowed has the names and patterns of the tools that it may use unasked. Nil means all.
	Allowed []string
}

var presets = map[string]Runtime{
	"review": {Analyzes: true, Instructions: "You review code. Read the change and what it touches, and run what can be run. " +
		"Report defects first, the worst at the top, each with its file, its line and how it shows. Say so if you find none."},
	"bug-fix": {Instructions: "You fix a bug. Reproduce it first, find its cause, and make the smallest change that removes that cause. " +
		"Never weaken a test to make it pass. End by running the tests, and say what was wrong."},
	"refactor": {Instructions: "You restructure code and keep its behaviour. Run the tests before you begin and after each step. " +
		"Change no public interface unless the task says so, and say what moved where."},
	"docs": {Instructions: "You write documentation. Read the code that it describes, and check each example by running it. " +
		"Change no behaviour. Be brief, and follow the style of the pages that are there."},
}

// ownTools are those of each known runtime that it asks before it uses.
var ownTools = map[string][]string{
	ClaudeCode: {"Agent", "Bash", "Edit", "Glob", "Grep", "NotebookEdit", "Read", "Write"},
	Codex:      {"apply_patch", "exec_command"},
}

// plainServerName is one that the known runtimes keep as it is in their tools' names.
var plainServerName = regexp.MustCompile(`^[A-Za-z0-9]+([_-][A-Za-z0-9]+)*$`)

// loopKeys act on the machine's own loop, and runtimeKeys on a runtime.
var (
	loopKeys    = []string{"before_tool", "after_tool", "options", "tool_timeout", "stop", "prepare", "context", "subagents", "mailbox"}
	runtimeKeys = []string{"mode", "preset", "cwd"}
)

func (p *parser) readRuntime(agent *Agent, spec *agentSpec, node *yamldoc.Node) {
	if spec.Runtime == "builtin" {
		for _, key := range given(node, runtimeKeys) {
			p.problems.Add(node.Field(key).Key, "%s is for an agent that has a runtime; add one, like `runtime: claude-code`, or remove it", key)
		}
		return
	}
	for _, key := range given(node, loopKeys) {
		p.problems.Add(node.Field(key).Key, "a runtime has a loop of its own, on which %s cannot act; remove one of the two", key)
	}
	for _, key := range []string{"runtime", "cwd"} {
		refuseExpression(node.Field(key).Value, key, p.problems)
	}
	runtime := presets[spec.Preset]
	runtime.Name, runtime.Cwd, runtime.Analyzes = spec.Runtime, spec.Cwd, spec.Mode == "analyze" || spec.Mode == "" && runtime.Analyzes
	if spec.Runtime != ClaudeCode && spec.Runtime != Codex {
		runtime.Name, runtime.Script = ScriptRuntime, spec.Runtime
		if strings.TrimSpace(spec.Runtime) == "" {
			p.problems.Add(node.At("runtime"), "runtime is empty; write %s, %s or a command, or remove it", ClaudeCode, Codex)
		}
		if meant := nearNames[strings.ToLower(strings.TrimSpace(spec.Runtime))]; meant != "" {
			p.problems.Add(node.At("runtime"), "%q would be run as a command that speaks the runtime protocol; did you mean %q?", spec.Runtime, meant)
		}
	}
	if runtime.Analyzes && !p.definition.Sandbox.TakesCheckpoints() {
		p.problems.Add(node.At("mode"), "an agent that analyzes works in a copy, which starts from a checkpoint; remove `checkpoints: false`")
	}
	if node.Field("tools").Key != nil {
		runtime.Allowed = append([]string{}, spec.Tools...)
	}
	p.grantServers(agent, listAt(node, "tools"))
	// To the scopes, all that a runtime does is code that it runs.
	agent.Runtime, agent.Tools, agent.RequireApproval = &runtime, []*Tool{Builtin(RunCode)}, spec.RequireApproval
	p.checkRuntimeTools(agent, node)
	if node.Field("max_turns").Key == nil {
		agent.MaxTurns = runtimeTurns
	}
	if spec.Iterate != nil {
		agent.Iterations = spec.Iterate.Max
	}
}

// checkRuntimeTools refuses a name that no call would have, since a gate with such a name would stop nothing.
func (p *parser) checkRuntimeTools(agent *Agent, node *yamldoc.Node) {
	own := ownTools[agent.Runtime.Name]
	if own == nil {
		return
	}
	for _, key := range []string{"tools", "require_approval"} {
		for _, name := range listAt(node, key) {
			switch {
			case strings.Contains(name.Text, ".") && key == "require_approval":
				p.checkGranted(agent, name)
			case strings.Contains(name.Text, ".") || p.definition.tools[name.Text] != nil && key == "tools":
			case !slices.ContainsFunc(own, func(tool string) bool { return pattern.Match(name.Text, tool) }):
				p.problems.Add(name, "%s has no tool %s; %s", agent.Runtime.Name, name, yamldoc.Hint(name.Text, own))
			}
		}
	}
	for _, grant := range agent.Grants {
		if !plainServerName.MatchString(grant.Server.Name) {
			p.problems.Add(node.At("tools"), "%s would rename the MCP server %s; name it with ASCII letters and digits, and single _ or - between them",
				agent.Runtime.Name, grant.Server.Name)
		}
	}
}

// grantServers gives a runtime the MCP servers that its `tools` name. The other names are its own.
func (p *parser) grantServers(agent *Agent, names []*yamldoc.Node) {
	for _, name := range names {
		if p.definition.tools[name.Text] != nil {
			p.problems.Add(name, "a runtime has its own tools and those of MCP servers, and cannot call %s", name)
		} else if strings.Contains(name.Text, ".") {
			p.grant(agent, []*yamldoc.Node{name})
		}
	}
	for _, grant := range agent.Grants {
		if len(grant.Server.Headers) > 0 {
			p.problems.Add(names[0], "a runtime reaches the MCP server %s from inside the sandbox; move its headers to sandbox.network", grant.Server.Name)
		}
	}
}
