package workflow

import (
	"strings"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

type serverSpec struct {
	Command     string            `yaml:"command" doc:"The program that is started in the sandbox, and speaks MCP on its standard input and output."`
	Args        []string          `yaml:"args" doc:"The program's arguments."`
	Env         map[string]string `yaml:"env" doc:"Environment variables for the program."`
	URL         string            `yaml:"url" doc:"Where a server that speaks streamable HTTP is."`
	Headers     map[string]string `yaml:"headers" doc:"The headers of each request. $NAME in a value is a secret."`
	OnInterrupt Interrupt         `yaml:"on_interrupt" oneof:"retry fail ask" doc:"What becomes of a call of its tools that a crash cut off: it is repeated, it fails, or a person is asked."`
}

var serverKinds = []string{"command", "url"}

func (p *parser) readServers(specs map[string]*serverSpec, fields []yamldoc.Field) {
	for _, field := range fields {
		p.checkID(field.Key)
		server := &Server{Name: field.Key.Text}
		if spec := specs[server.Name]; p.checkServer(field) && spec != nil {
			server.Env, server.URL, server.Headers, server.OnInterrupt = spec.Env, spec.URL, spec.Headers, spec.OnInterrupt
			if spec.URL == "" {
				server.Command = append([]string{spec.Command}, spec.Args...)
			}
		}
		server.List = &Tool{Name: server.Name, Server: server}
		p.definition.servers[server.Name] = server
	}
}

// checkServer reports whether a server is of one kind.
func (p *parser) checkServer(field yamldoc.Field) bool {
	node, kinds := field.Value, given(field.Value, serverKinds)
	if len(kinds) != 1 {
		if isMap(node) {
			p.problems.Add(field.Key, "the MCP server %s needs exactly one of %s", field.Key, strings.Join(serverKinds, ", "))
		}
		return false
	}
	foreign := []string{"headers"}
	if kinds[0] == "url" {
		foreign = []string{"args", "env"}
		checkEndpoint(node, "a URL", p.problems)
	} else {
		p.checkProgram(node)
	}
	for _, key := range given(node, foreign) {
		p.problems.Add(node.Field(key).Key, "a server with a %s takes no %s; remove it", kinds[0], key)
	}
	return true
}

func (p *parser) checkProgram(node *yamldoc.Node) {
	command := node.At("command")
	if command.IsScalar() && strings.TrimSpace(command.Text) == "" {
		p.problems.Add(command, "the command is empty; name a program")
	} else if words := strings.Fields(command.Text); len(words) > 1 && !strings.Contains(words[0], "/") {
		p.problems.Add(command, "the command is only the program's name, and no shell splits it; write `command: %.80s`, and put the rest in `args:`", words[0])
	}
	for _, word := range append([]*yamldoc.Node{command}, listAt(node, "args")...) {
		refuseExpression(word, "an MCP server's command", p.problems)
	}
	for _, variable := range node.Entries("env") {
		checkVariableName(variable.Key, p.problems)
		refuseExpression(variable.Value, "an MCP server's env", p.problems)
	}
}

// remoteTool resolves SERVER.TOOL. Whether the server has that tool is known only once it is called.
func (p *parser) remoteTool(name *yamldoc.Node) *Tool {
	prefix, remote, _ := strings.Cut(name.Text, ".")
	switch server := p.definition.servers[prefix]; {
	case server == nil:
		p.reportNoMatch(name)
	case remote == "" || strings.Contains(remote, "*"):
		p.problems.Add(name, "this needs one tool of the server, like %s.TOOL, not %s", prefix, name)
	default:
		refuseExpression(name, "a tool's name", p.problems)
		return &Tool{Name: name.Text, Server: server, Remote: remote, OnInterrupt: server.OnInterrupt}
	}
	return &Tool{Name: name.Text}
}
