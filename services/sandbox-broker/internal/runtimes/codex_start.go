package runtimes

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/shell"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// codexScript gives each process databases of its own: they only index the sessions' files, and a checkpoint could catch
// them half written. Codex hands an MCP server only the variables that it is told to, so `names` lists them all.
const codexScript = `export CODEX_HOME="$HOME/.runmesh/codex"
mkdir -p "$CODEX_HOME"
rm -rf "$CODEX_HOME/config.toml" "$CODEX_HOME/rules"
CODEX_SQLITE_HOME=$(mktemp -d)
export CODEX_SQLITE_HOME
trap 'rm -rf "$CODEX_SQLITE_HOME"' EXIT
names=$(env | sed -n 's/^\([A-Za-z_][A-Za-z0-9_]*\)=.*/"\1",/p' | tr -d '\n')
codex app-server -c "model_providers.runmesh={name='runmesh',base_url='$RUNMESH_MODELS_URL/v1',env_key='RUNMESH_MODELS_KEY'}"`

var codexSettings = []string{
	`model_provider="runmesh"`,
	// These would reach the vendor.
	`web_search="disabled"`, "analytics.enabled=false", "feedback.enabled=false", "check_for_update_on_startup=false", `otel.metrics_exporter="none"`,
	"features.apps=false", "features.plugins=false", "features.image_generation=false", "features.api_key_model_discovery=false",
	"features.skill_mcp_dependency_install=false", "skills.bundled.enabled=false",
	// These need a person at a terminal, or would go on after the turn.
	"tools.experimental_request_user_input.enabled=false", "features.goals=false", "features.multi_agent=false", "agents.enabled=false",
	"features.unbounded_connection_retries=false", "features.hooks=false",
	// Commands get the sandbox's variables as they are, and no file gets a copy, since some may be secrets.
	"allow_login_shell=false", "features.shell_snapshot=false", "shell_environment_policy.ignore_default_excludes=true",
}

// codexUnasked are the ways in which it would act without asking: looking at an image, and typing into a command's terminal.
var codexUnasked = []string{"features.view_image=false", "features.unified_exec_tty=false"}

func (c *codex) start(s *session, asked driver.Command) driver.Command {
	settings := slices.Clone(codexSettings)
	if s.Permissions == "ask" {
		settings = append(settings, codexUnasked...)
	}
	words := []string{codexScript}
	for _, setting := range settings {
		words = append(words, "-c", shell.Line(setting))
	}
	for _, name := range slices.Sorted(maps.Keys(s.MCP)) {
		words = append(words, "-c", codexServer(name, s.MCP[name], asked))
	}
	c.call(s, "initialize", object{"clientInfo": object{"name": "runmesh", "version": "1"}}, func(reply *codexLine) error {
		if reply.Error != nil {
			return failed("%s", reply.Error.Message)
		}
		s.send(object{"method": "initialized"})
		c.openThread(s)
		return nil
	})
	command := s.launch(asked, "codex", "@openai/codex", strings.Join(words, " "))
	command.Env = map[string]string{"NO_COLOR": "1"}
	return command
}

// codexServer returns a server's setting, in TOML, as a word for sh. Tools that are deferred would need a search that the gateway lacks.
func codexServer(name string, server Server, program driver.Command) string {
	setting := "mcp_servers." + name + `={required=true,default_tools_approval_mode="prompt",omit_tools_from=["deferred"],`
	if server.URL != "" {
		return shell.Line(setting + "url=" + jsontext.Of(server.URL) + "}")
	}
	var env []string
	for _, key := range slices.Sorted(maps.Keys(server.Env)) {
		env = append(env, jsontext.Of(key)+"="+jsontext.Of(server.Env[key]))
	}
	command := inWorkspace(server, program)
	setting += fmt.Sprintf("command=%s,args=%s,env={%s},", jsontext.Of(command[0]), jsontext.Of(command[1:]), strings.Join(env, ","))
	return shell.Line(setting) + `"env_vars=[$names]}"`
}

// openThread names no folder, which Codex would then trust, and take settings and rules for commands from.
func (c *codex) openThread(s *session) {
	// Its own sandbox cannot nest in ours. With "untrusted" it asks about every command and patch.
	method, params := "thread/start", object{
		"model": s.Model, "developerInstructions": s.System, "sandbox": "danger-full-access", "approvalPolicy": "untrusted", "approvalsReviewer": "user",
	}
	// A thread keeps the instructions that it began with, so a session names those too, and others start a new one.
	instructions := fmt.Sprintf("/%.8x", sha256.Sum256([]byte(s.System)))
	if thread, same := strings.CutSuffix(s.Session, instructions); same {
		method, params["threadId"], params["excludeTurns"] = "thread/resume", thread, true
	} else {
		s.Session = ""
	}
	c.call(s, method, params, func(reply *codexLine) error {
		switch {
		case reply.Error != nil && s.Session != "":
			return errNoSession
		case reply.Error != nil:
			return failed("%s", reply.Error.Message)
		}
		c.thread = reply.Result.Thread.ID
		c.call(s, "turn/start", object{"threadId": c.thread, "input": codexInput(s.opening())}, func(reply *codexLine) error {
			if reply.Error != nil {
				return failed("%s", reply.Error.Message)
			}
			return nil
		})
		return s.tell(Line{Type: "init", Session: c.thread + instructions, Capabilities: []string{"mcp", "permissions", "resume"}}, nil)
	})
}

func codexInput(text string) []object {
	return []object{{"type": "text", "text": text}}
}
