package runtimes

import (
	"strconv"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/shell"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// claudeScript takes the place of any other account or provider that the sandbox's variables name.
const claudeScript = `unset ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_USE_VERTEX CLAUDE_CODE_USE_FOUNDRY
export ANTHROPIC_BASE_URL="$RUNMESH_MODELS_URL" ANTHROPIC_API_KEY="$RUNMESH_MODELS_KEY" CLAUDE_CONFIG_DIR="$HOME/.runmesh/claude-code"
exec claude `

// claudeNotice makes up for the project's settings, with which Claude Code would have read the file itself.
const claudeNotice = "If the working folder has a CLAUDE.md or an AGENTS.md, read it before you begin."

func (claudeCode) start(s *session, asked driver.Command) driver.Command {
	// The other tools need the vendor's servers, a person at a terminal, or a process that stays.
	tools := "Agent,Bash,Glob,Grep,Read"
	if !s.analyzes() {
		tools += ",Edit,NotebookEdit,Write"
	}
	args := []string{
		"--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json", "--include-partial-messages",
		"--model=" + s.Model, "--max-turns=" + strconv.Itoa(s.MaxTurns), "--tools=" + tools, "--disable-slash-commands",
		// It reads no settings file, where an allow rule or a hook could answer in the run's place.
		"--setting-sources=", `--settings={"permissions":{"ask":["*"]}}`, "--permission-mode=manual", "--permission-prompt-tool=stdio",
		"--strict-mcp-config", "--mcp-config=" + jsontext.Of(object{"mcpServers": claudeServers(s.MCP, asked)}),
	}
	if s.Session != "" {
		args = append(args, "--resume="+s.Session)
	}
	s.send(object{"type": "control_request", "request_id": "initialize", "request": object{
		"subtype": "initialize", "appendSystemPrompt": strings.TrimSpace(claudeNotice + "\n\n" + s.System), "systemPromptSnapshot": false,
	}})
	// Without client_composed, a prompt's /word would be a command, and its @word a file to read.
	s.send(object{"type": "user", "message": object{"role": "user", "content": s.opening()}, "parent_tool_use_id": nil, "client_composed": true})

	command := s.launch(asked, "claude", "@anthropic-ai/claude-code", claudeScript+shell.Line(args...))
	command.Env = map[string]string{
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1", "DISABLE_ERROR_REPORTING": "1", "DISABLE_AUTOUPDATER": "1",
		"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1", "CLAUDE_CODE_ATTRIBUTION_HEADER": "0", "ENABLE_TOOL_SEARCH": "false",
		// Its sub-agents and its chores would ask for models that the agent may not use.
		"CLAUDE_CODE_SUBAGENT_MODEL": s.Model, "ANTHROPIC_DEFAULT_HAIKU_MODEL": s.Model,
		"ANTHROPIC_DEFAULT_SONNET_MODEL": s.Model, "ANTHROPIC_DEFAULT_OPUS_MODEL": s.Model,
	}
	return command
}

func claudeServers(servers map[string]Server, program driver.Command) object {
	all := object{}
	for name, server := range servers {
		// With alwaysLoad it waits for the server before the first model call.
		config := object{"type": "http", "url": server.URL, "alwaysLoad": true}
		if server.URL == "" {
			command := inWorkspace(server, program)
			config = object{"command": command[0], "args": command[1:], "alwaysLoad": true}
		}
		if len(server.Env) > 0 {
			config["env"] = server.Env
		}
		all[name] = config
	}
	return all
}
