package workflow

import (
	"maps"
	"slices"
	"time"

	"github.com/runmesh/runmesh/internal/scope"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
)

// Agent is a model with its instructions and tools. What the file leaves out is nil.
type Agent struct {
	Name, Description string
	Fingerprint       Fingerprint
	Model             string
	System            *expr.Template
	Options           Options
	MaxTurns          int32
	ToolTimeout       time.Duration
	// Budget caps each step or delegation that uses the agent, through all its attempts.
	Budget *config.Budget
	// BudgetShare, unless it is 0, also caps that at a part of the nearest budget above.
	BudgetShare float64

	// Tools include the built-in ones that other keys grant, and Grants add those of MCP servers.
	Tools  []*Tool
	Grants []Grant
	// RequireApproval has names and patterns of tools.
	RequireApproval       []string
	BeforeTool, AfterTool []*Hook

	Stop    Stop
	Prepare *Prepare
	Context *Context
	// OutputSchema is set only with JSONOutput.
	JSONOutput   bool
	OutputSchema *schema.Schema
	// Iterations is the most rounds of `iterate`, or 0.
	Iterations int32
	Subagents  []*Agent
	// Mailbox is how many messages the agent's holds, or 0 when it has none.
	Mailbox int

	// Runtime is nil for an agent whose loop is the machine's own.
	Runtime *Runtime

	// Scopes and DelegateScopes are nil when the file leaves them to their defaults.
	Scopes, DelegateScopes *scope.Set
	Boundary               Boundary

	// system and readings are kept so that each step which uses the agent can check them.
	system   *yamldoc.Node
	readings []reading
	owner    *Workflow
	// role is set when it only stands in for an agent that is to be lent.
	role bool
}

// Grant gives an agent some of an MCP server's tools.
type Grant struct {
	Server *Server
	// Patterns are matched against whole names, as in SERVER.TOOL.
	Patterns []string
}

// Server is an MCP server. It has a Command or a URL.
type Server struct {
	Name    string
	Command []string
	Env     map[string]string
	URL     string
	Headers map[string]string
	// OnInterrupt holds for all its tools.
	OnInterrupt Interrupt
	// List is the tool that lists its tools: it has the server's name, and no Remote.
	List *Tool
}

// Hook rules on a tool call, or on its result. Its templates can read `call`.
type Hook struct {
	When *expr.Template
	// Tool gives the ruling. Without it, Then is the ruling.
	Tool *Tool
	Then Ruling
	// With is a change's new value.
	With, Reason *expr.Template
}

// Ruling is what a hook says.
type Ruling string

// The rulings. Only a tool can give Continue.
const (
	Allow    Ruling = "allow"
	Deny     Ruling = "deny"
	Refer    Ruling = "ask"
	Change   Ruling = "change"
	Continue Ruling = "continue"
)

// Stop ends an agent early. When can read `turn`.
type Stop struct {
	// Tool is a name or a pattern.
	Tool   string
	When   *expr.Template
	Tokens int64
}

// Prepare sets up each turn. One of its fields is set.
type Prepare struct {
	// Changes gives {model, system, tools, messages}, or some of them, and can read `turn`.
	Changes *expr.Template
	Tool    *Tool
}

// Context keeps a conversation within a model's window.
type Context struct {
	Window    int64
	Threshold float64
	Strategy  string
	KeepLast  int
	// Model writes summaries. Empty means the agent's own.
	Model string
}

// The strategies of a Context.
const (
	DropOldest = "drop_oldest"
	Sliding    = "sliding"
	Summarize  = "summarize"
)

// Delegate is the action of an `agent` step.
type Delegate struct {
	isAction
	// Agent gives the agent's name, which the run's definition resolves: a parent may have lent it.
	Agent *expr.Template
	// One of Prompt and Messages is set.
	Prompt, Messages          *expr.Template
	Attachments, Conversation *expr.Template
}

// Loan is an entry of a `workflow` step's `agents`.
type Loan struct {
	Role, Agent string
}

// Agent returns the agent of a name, or nil.
func (w *Workflow) Agent(name string) *Agent {
	return w.agents[name]
}

// AgentNames lists the agents in the order of their names.
func (w *Workflow) AgentNames() []string {
	return slices.Sorted(maps.Keys(w.agents))
}
