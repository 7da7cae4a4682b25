package workflow

import "time"

// AgentDefinition is a model with instructions and tools, to which an [Agent] step gives a task.
type AgentDefinition struct {
	// Description is what those that choose among agents are told.
	Description string `key:"description"`
	// Model is PROVIDER/MODEL or an alias.
	Model   string       `key:"model"`
	System  string       `key:"system"`
	Options ModelOptions `key:"options"`

	// Tools are names, or patterns like github.*. A person approves each call of those in RequireApproval.
	Tools           []string `key:"tools"`
	RequireApproval []string `key:"require_approval"`
	// BeforeTool rules on each call, and AfterTool on each result.
	BeforeTool []Hook `key:"before_tool"`
	AfterTool  []Hook `key:"after_tool"`
	// ToolTimeout is for each attempt at a call, and defaults to 30s.
	ToolTimeout time.Duration `key:"tool_timeout"`

	// MaxTurns is the most model calls for one task.
	MaxTurns int      `key:"max_turns"`
	Stop     Stop     `key:"stop"`
	Iterate  *Iterate `key:"iterate"`
	// Budget is for each step that uses the agent. BudgetShare is a part of the nearest budget above.
	Budget      *Budget `key:"budget"`
	BudgetShare float64 `key:"budget_share"`

	Prepare Prepare `key:"prepare"`
	Context Context `key:"context"`
	// Output is "text" or "json". The default is text, or json with an OutputSchema.
	Output       string `key:"output"`
	OutputSchema any    `key:"output_schema"`

	// Subagents are those that it may give tasks to.
	Subagents []string `key:"subagents"`
	Mailbox   *Mailbox `key:"mailbox"`
	// Scopes are what it may use, and DelegateScopes what it may pass on. Nil is what the definitions
	// name, and an empty list is nothing.
	Scopes         []string `key:"scopes"`
	DelegateScopes []string `key:"delegate_scopes"`
	Boundary       Boundary `key:"boundary"`

	// Runtime does the work in the sandbox: "claude-code", "codex", or a command. Mode, Preset and Cwd need one.
	Runtime string `key:"runtime"`
	// Mode is "code" or "analyze".
	Mode string `key:"mode"`
	// Preset is "review", "bug-fix", "refactor" or "docs".
	Preset string `key:"preset"`
	// Cwd defaults to /workspace.
	Cwd string `key:"cwd"`
}

// ModelOptions are settings for the model. One that is not set is left to the provider.
type ModelOptions struct {
	MaxOutputTokens int      `key:"max_output_tokens"`
	Temperature     *float64 `key:"temperature"`
	TopP            *float64 `key:"top_p"`
	Stop            []string `key:"stop"`
	Seed            *int     `key:"seed"`
	// Thinking is true or false, an effort such as "high", or a number of tokens.
	Thinking any `key:"thinking"`
	// ToolChoice is "auto", "none", "required" or the name of a tool.
	ToolChoice        string `key:"tool_choice"`
	ParallelToolCalls *bool  `key:"parallel_tool_calls"`
	// Cache asks for prompt caching, and defaults to true.
	Cache *bool `key:"cache"`
}

// Hook rules on a tool call or its result, by Then or by Tool. Its expressions can read `call`.
type Hook struct {
	When Condition `key:"when"`
	// Then is "allow", "deny", "ask" or "change".
	Then string `key:"then"`
	// With is the new arguments or result of a change.
	With any `key:"with"`
	// Reason is what the model is told of a denial, or the person who is asked.
	Reason string `key:"reason"`
	// Tool is given `call`, and returns {then, with, reason}.
	Tool string `key:"tool"`
}

// Stop ends an agent early: after a call of Tool, after a turn for which When holds, or at so many Tokens.
type Stop struct {
	Tool   string    `key:"tool"`
	When   Condition `key:"when"`
	Tokens int       `key:"tokens"`
}

// Iterate has an agent work in rounds, until it reports that it is done or blocked.
type Iterate struct {
	// Max defaults to 10.
	Max int `key:"max"`
}

// Prepare changes each turn, by expressions that can read `turn`, or by Tool.
type Prepare struct {
	Model  string `key:"model"`
	System string `key:"system"`
	// Tools is a list of names, and Messages a list of [Message]. Each may be an expression.
	Tools    any `key:"tools"`
	Messages any `key:"messages"`
	// Tool is given `turn`, and returns some of {model, system, tools, messages}.
	Tool string `key:"tool"`
}

// Context keeps a conversation within the model's window.
type Context struct {
	// Window is required: how many tokens the model takes.
	Window int `key:"window"`
	// Threshold is the part of it at which the conversation is shortened, by default 0.85.
	Threshold float64 `key:"threshold"`
	// Strategy is "drop_oldest", the default, "sliding" or "summarize".
	Strategy string `key:"strategy"`
	// KeepLast is how many of the latest messages stay, by default 4.
	KeepLast int `key:"keep_last"`
	// Model writes the summaries, and defaults to the agent's own.
	Model string `key:"model"`
}

// Mailbox gives an agent the tools send_message and read_messages.
type Mailbox struct {
	// Capacity is how many unread messages it holds, by default 100.
	Capacity int `key:"capacity"`
}

// Boundary has the outer limits of an agent and of all below it.
type Boundary struct {
	// Network, when false, takes away their network, HTTP tools and remote MCP servers.
	Network *bool `key:"network"`
	// Delegation, when false, lets no agent start below it.
	Delegation *bool `key:"delegation"`
	// Providers, unless nil, are the only ones whose models they may call.
	Providers []string `key:"providers"`
}
