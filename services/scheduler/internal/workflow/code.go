package workflow

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
)

// Code is the action of a `code` step.
type Code struct {
	isAction
	// Interpreter is the program that runs the bundle, with its first arguments.
	Interpreter []string
	Bundle      string
	// With is nil when the program gets the run's input.
	With *expr.Template
}

// Node loads the bundle with require, or a package.json above a local sandbox could have it taken for a module.
var interpreters = map[string][]string{"typescript": {"node", "--enable-source-maps", "-e", "require(process.argv[1])"}, "python": {"python3", "-u"}}

type codeSpec struct {
	sharedKeys
	Code struct {
		Language string `yaml:"language" oneof:"typescript python" required:"true" doc:"What the program is written in. The sandbox needs node or python3."`
		Bundle   string `yaml:"bundle" required:"true" doc:"The program as one file, as runmesh register makes it."`
	} `yaml:"code" doc:"Runs a program in the sandbox, which has durable steps of its own, and gives what it returns."`
	With *yamldoc.Node `yaml:"with" is:"value" doc:"The program's input. The default is the run's."`
}

func (s *codeSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	if s.Code.Language == "" && node.At("code").Field("language").Key == nil || strings.TrimSpace(s.Code.Bundle) == "" {
		p.problems.Add(node.At("code"), "code needs a language and a bundle; `runmesh register FILE.ts` or `FILE.py` makes them")
	}
	return &Code{Interpreter: interpreters[s.Code.Language], Bundle: s.Code.Bundle, With: p.template(s.With, at)}
}

// Task is the action of a step that a program carries out itself.
type Task struct {
	isAction
}

type taskSpec struct {
	sharedKeys
	Task *yamldoc.Node `yaml:"task"`
}

func (*taskSpec) action(*parser, *yamldoc.Node, place) Action { return &Task{} }

// declarable are the kinds of step that a program may ask for.
var declarable = []string{"task", "agent", "workflow", "tool", "sleep", "wait", "approval", "metadata", "log", "emit"}

// Declare reads a step that a program asks for, which is JSON with no expressions. Its id may be any text.
func (w *Workflow) Declare(text string, limits config.Limits) (*Step, error) {
	own := *w
	own.Children = nil
	p := &parser{
		problems: &yamldoc.Problems{}, limits: limits, literal: true, room: math.MaxInt64, definition: &own, schemas: map[*yamldoc.Node]*schema.Schema{},
	}
	var step *Step
	if node := yamldoc.Parse(text, yamldoc.Limits{Depth: jsontext.MaxDepth, Expanded: math.MaxInt64}, p.problems); node != nil {
		step = p.declared(node)
	}
	if problems := p.problems.List; len(problems) > 0 {
		return nil, errors.New(problems[0].Message)
	}
	return step, nil
}

func (p *parser) declared(node *yamldoc.Node) *Step {
	known := given(node, declarable)
	if len(known) != 1 || len(given(node, []string{"needs", "if", "review"})) > 0 || !node.At("id").IsScalar() {
		p.problems.Add(node, "a program's step needs an id and one of %s, and takes no needs, if or review", strings.Join(declarable, ", "))
		return nil
	}
	chosen := kind{key: "task", spec: func() stepSpec { return new(taskSpec) }}
	if i := slices.IndexFunc(kinds, func(k kind) bool { return k.key == known[0] }); i >= 0 {
		chosen = kinds[i]
	}
	step := p.stepOf(chosen, node, anywhere)
	step.ID = DeclaredID(step.ID)
	return step
}

var outsideID = regexp.MustCompile(`[^\pL\pN_-]+`)

// DeclaredID returns a name as it is if it can be a step's id, and otherwise one that is like it and no other's.
func DeclaredID(name string) string {
	if idPattern.MatchString(name) {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.100s_%x", strings.Trim(outsideID.ReplaceAllString(name, "-"), "-"), sum[:6])
}
