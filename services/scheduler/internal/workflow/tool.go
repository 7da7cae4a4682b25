package workflow

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
)

// Tool is something that a step or an agent may call. One of Builtin, HTTP, Script, Queue,
// Workflow and Server is set.
type Tool struct {
	Name        string
	Description string
	Fingerprint Fingerprint
	// Input and Output are nil when the file gives no schema.
	Input, Output *schema.Schema
	OnInterrupt   Interrupt

	HTTP     *HTTP
	Script   string
	Queue    string
	Workflow string
	Builtin  bool
	Server   *Server

	// UsesSandbox lets a worker use the run's sandbox.
	UsesSandbox bool
	// Identity has the receiver of an HTTP call or a worker's given its token.
	Identity bool
	// Remote is an MCP server's own name for the tool, and Repeatable its word that this is safe.
	Remote     string
	Repeatable bool
}

// HTTP is where an HTTP tool is.
type HTTP struct {
	URL     string            `yaml:"url" required:"true" doc:"Where the request goes."`
	Method  string            `yaml:"method" is:"method" default:"POST" doc:"The arguments are the JSON body, or the query of a method that has none."`
	Headers map[string]string `yaml:"headers" doc:"The request's headers. $NAME in a value is a secret."`
}

var (
	methods           = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}
	urlPattern        = regexp.MustCompile(`^(?i:https?)://[^\s/?#@]+([/?]\S*)?$`)
	headerNamePattern = regexp.MustCompile(`^[A-Za-z0-9!#$%&'*+.^_|~-]+$`)
)

// CheckYAML implements yamldoc.Checker.
func (h *HTTP) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if h.Method = strings.ToUpper(h.Method); !slices.Contains(methods, h.Method) {
		problems.Add(node.At("method"), "unknown method %s; %s", node.At("method"), yamldoc.Hint(h.Method, methods))
	}
	checkEndpoint(node, "a URL; the tool's arguments become its query or its body", problems)
}

// checkEndpoint checks the `url` and the `headers` of a map.
func checkEndpoint(node *yamldoc.Node, where string, problems *yamldoc.Problems) {
	if url := node.At("url"); expr.Has(url.Text) {
		refuseExpression(url, where, problems)
	} else if !urlPattern.MatchString(url.Text) {
		problems.Add(url, "expected a url like https://example.com/path, with no password in it")
	}
	checkHeaders(node, problems)
}

func checkHeaders(node *yamldoc.Node, problems *yamldoc.Problems) {
	for _, header := range node.Entries("headers") {
		if !headerNamePattern.MatchString(header.Key.Text) || strings.ContainsAny(header.Value.Text, "\r\n") {
			problems.Add(header.Key, "the header %s must have a plain name, and a value on one line", header.Key)
		}
		refuseExpression(header.Value, "a header; write $NAME for a secret", problems)
	}
}

type toolSpec struct {
	Description  string        `yaml:"description" doc:"What the tool does, as a model is told."`
	InputSchema  *yamldoc.Node `yaml:"input_schema" is:"schema" doc:"The JSON Schema that its arguments must fit."`
	OutputSchema *yamldoc.Node `yaml:"output_schema" is:"schema" doc:"The JSON Schema that its result must fit."`
	OnInterrupt  Interrupt     `yaml:"on_interrupt" oneof:"retry fail ask" doc:"What becomes of a call that a crash cut off: it is repeated, it fails, or a person is asked."`
	HTTP         *HTTP         `yaml:"http" doc:"Sends an HTTP request, and gives the reply."`
	Run          string        `yaml:"run" is:"text" doc:"Runs a script in the sandbox, with the arguments as JSON on its standard input."`
	Worker       string        `yaml:"worker" is:"name" doc:"Hands the call to a worker of this queue."`
	Sandbox      bool          `yaml:"sandbox" default:"false" doc:"When true, the worker may run commands and use files in the run's sandbox."`
	Identity     bool          `yaml:"identity" default:"false" doc:"When true, an HTTP call or a worker's has a token that proves which agent makes it, and on whose authority."`
	Workflow     string        `yaml:"workflow" is:"ref" doc:"Starts a child run, with the arguments as its input."`
}

var toolKinds = []string{"http", "run", "worker", "workflow"}

func (p *parser) readTools(specs map[string]*toolSpec, fields []yamldoc.Field) {
	for _, field := range fields {
		name, spec := field.Key.Text, specs[field.Key.Text]
		p.checkID(field.Key)
		if isReserved(name) {
			p.problems.Add(field.Key, "%s is the name of a built-in tool; choose another", field.Key)
		}
		if spec == nil {
			spec = new(toolSpec)
		}
		p.checkToolKind(field, spec)
		p.definition.tools[name] = &Tool{
			Name: name, Description: spec.Description, Input: p.schema(spec.InputSchema), Output: p.schema(spec.OutputSchema),
			OnInterrupt: spec.OnInterrupt, HTTP: spec.HTTP, Script: spec.Run, Queue: spec.Worker, Workflow: spec.Workflow, UsesSandbox: spec.Sandbox,
			Identity: spec.Identity, Fingerprint: fingerprintOf(field.Value),
		}
	}
}

func (p *parser) checkToolKind(field yamldoc.Field, spec *toolSpec) {
	switch keys := given(field.Value, toolKinds); {
	case !isMap(field.Value):
	case len(keys) != 1:
		p.problems.Add(field.Key, "the tool %s needs exactly one of %s", field.Key, strings.Join(toolKinds, ", "))
	case spec.Sandbox && keys[0] != "worker":
		p.problems.Add(field.Value.Field("sandbox").Key, "only a worker's tool takes `sandbox:`; remove it")
	case spec.Identity && keys[0] != "worker" && keys[0] != "http":
		p.problems.Add(field.Value.Field("identity").Key, "only an HTTP tool or a worker's takes `identity:`; remove it")
	case keys[0] == "run":
		p.checkScript(field.Value, spec.Run)
	case keys[0] == "worker" && !namePattern.MatchString(spec.Worker):
		p.problems.Add(field.Value.At("worker"), "the queue %s must be 1 to 128 of a-z, 0-9, _ and -", field.Value.At("worker"))
	case keys[0] == "workflow":
		p.noteChild(field.Value.At("workflow"))
	}
}

// tool resolves the name of a tool that needs no agent. An unknown one gives a tool that has only the name.
func (p *parser) tool(name *yamldoc.Node) *Tool {
	switch tool := cmp.Or(p.definition.tools[name.Text], p.definition.freeTools()[name.Text]); {
	case tool != nil:
		return tool
	case strings.Contains(name.Text, "."):
		return p.remoteTool(name)
	case howToGet[name.Text] != "":
		p.problems.Add(name, "%s cannot be named here; %s", name, howToGet[name.Text])
	case p.definition.servers[name.Text] != nil:
		p.problems.Add(name, "%s is an MCP server; name one of its tools as %s.TOOL, or for an agent all as %[2]s.*", name, name.Text)
	default:
		reportUnknown(p, "tool", name, p.definition.tools, p.definition.freeTools())
	}
	return &Tool{Name: name.Text}
}

// Invoke is the action of a `tool` step, and of a `workflow` step, whose tool has no name of its own.
type Invoke struct {
	isAction
	Tool *Tool
	// With is nil when the step gives no arguments.
	With *expr.Template
	// PassesInput is set when the run's input stands in for missing arguments.
	PassesInput bool
	Loans       []Loan
}

type invokeSpec struct {
	sharedKeys
	Tool string        `yaml:"tool" doc:"Calls the tool of this name, and gives its result."`
	With *yamldoc.Node `yaml:"with" is:"value" doc:"The tool's arguments. The default is {}."`
}

func (s *invokeSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	return &Invoke{Tool: p.tool(node.At("tool")), With: p.template(s.With, at)}
}

type childSpec struct {
	sharedKeys
	Workflow string            `yaml:"workflow" is:"ref" doc:"Starts a child run, and gives its output."`
	With     *yamldoc.Node     `yaml:"with" is:"value" doc:"The child's input. The default is this run's."`
	Agents   map[string]string `yaml:"agents" doc:"Lends the child agents of this file, as ROLE: NAME."`
}

func (s *childSpec) action(p *parser, node *yamldoc.Node, at place) Action {
	p.noteChild(node.At("workflow"))
	loans := p.loans(node.Entries("agents"), at)
	p.checkPattern(node, loans)
	return &Invoke{Tool: &Tool{Name: s.Workflow, Workflow: s.Workflow}, With: p.template(s.With, at), PassesInput: true, Loans: loans}
}
