package workflow

import (
	"regexp"
	"strings"

	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Command is the action of a `run` step.
type Command struct {
	isAction
	Script string
	// Shell is the program and its first arguments.
	Shell []string
	Env   []Variable
	// Cwd is nil for the sandbox's own folder.
	Cwd *expr.Template
	// Stdin is nil when the command reads nothing.
	Stdin *expr.Template
}

// Variable is one entry of a command's environment.
type Variable struct {
	Name  string
	Value *expr.Template
}

type commandSpec struct {
	sharedKeys
	Run   string                   `yaml:"run" is:"text" doc:"Runs a script in the sandbox. Values reach it through env or stdin, never as expressions in its text."`
	Env   map[string]*yamldoc.Node `yaml:"env" doc:"Environment variables for the script."`
	Cwd   *yamldoc.Node            `yaml:"cwd" is:"text" doc:"The folder that it starts in. The default is /workspace."`
	Shell string                   `yaml:"shell" default:"sh -e" doc:"The program that runs the script, with its first arguments."`
	Stdin *yamldoc.Node            `yaml:"stdin" is:"value" doc:"What the script reads: text as it is, and anything else as JSON."`
}

func (s *commandSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	p.checkScript(node, s.Run)
	refuseExpression(node.At("shell"), "shell", p.problems)

	command := &Command{Script: s.Run, Shell: strings.Fields(s.Shell), Cwd: p.text(s.Cwd, at)}
	if len(command.Shell) == 0 {
		p.problems.Add(node.At("shell"), "the shell is empty; name a program, like bash -e, or leave it out")
	}
	command.Stdin = p.template(s.Stdin, at)
	for _, variable := range node.Entries("env") {
		checkVariableName(variable.Key, p.problems)
		command.Env = append(command.Env, Variable{variable.Key.Text, p.text(variable.Value, at)})
	}
	return command
}

// checkScript checks the `run` of a step or a tool.
func (p *parser) checkScript(node *yamldoc.Node, text string) {
	switch script := node.At("run"); {
	case expr.Has(text):
		p.problems.Add(script.Within(strings.Index(text, "${{")), `the script holds the expression %.80q, whose value a shell would run as code; `+
			`pass it through env, like env: {VALUE: "${{ … }}"}, and write "$VALUE"`, expr.First(text))
	case script.Kind == yamldoc.Null || script.IsScalar() && strings.TrimSpace(text) == "":
		p.problems.Add(node.Field("run").Key, "the script is empty")
	}
}

var variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func checkVariableName(name *yamldoc.Node, problems *yamldoc.Problems) {
	if !variablePattern.MatchString(name.Text) {
		problems.Add(name, "a shell cannot read the variable %s; use letters, digits and _, with no digit first", name)
	}
}
