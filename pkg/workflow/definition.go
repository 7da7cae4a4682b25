// Package workflow builds workflow files from Go values. Each kind of step is a type, each key of the
// file is a field, and a field that is left out takes the file's default.
//
// The server checks the result as it does any other file. A field of the type any takes what
// encoding/json can encode, and text holds expressions wherever it does in a file: see [Expr] and [Literal].
package workflow

import (
	"bytes"
	"encoding/json"
	"reflect"
	"time"
)

// Definition is one workflow file.
type Definition struct {
	// EditorSchema is where an editor finds the schema of workflow files.
	EditorSchema string `key:"$schema"`
	// Name is required: up to 128 of a-z, 0-9, _ and -.
	Name string `key:"name"`
	// Version is a label that, once registered, never stands for other content.
	Version     string `key:"version"`
	Description string `key:"description"`
	// InputSchema and OutputSchema are JSON Schemas, such as those of [SchemaOf].
	InputSchema  any `key:"input_schema"`
	OutputSchema any `key:"output_schema"`
	// Timeout is for all the steps together.
	Timeout time.Duration `key:"timeout"`
	// Retry is the default for [Run], [Tool], [Agent] and [Workflow] steps.
	Retry       *Retry       `key:"retry"`
	Budget      *Budget      `key:"budget"`
	Concurrency *Concurrency `key:"concurrency"`
	Triggers    []Trigger    `key:"triggers"`
	Redact      Redact       `key:"redact"`
	Sandbox     Sandbox      `key:"sandbox"`
	// Uses has references to registered files whose agents, tools and MCP servers this one can use.
	Uses []string `key:"uses"`
	// Roles are the names of the agents that a parent must lend it.
	Roles  []string                   `key:"roles"`
	Agents map[string]AgentDefinition `key:"agents"`
	Tools  map[string]ToolDefinition  `key:"tools"`
	MCP    map[string]MCPServer       `key:"mcp"`
	Steps  []Step                     `key:"steps"`
	// OnComplete follows a success, and OnError a failure. Finally comes last, after a cancellation too.
	OnComplete []Step `key:"on_complete"`
	OnError    []Step `key:"on_error"`
	Finally    []Step `key:"finally"`
	// Output defaults to each step's id with its output.
	Output any `key:"output"`
}

// Source returns the file as indented JSON, to register or to save. The same definition always gives
// the same text, and so the same digest.
func (d Definition) Source() (string, error) {
	compact, err := d.MarshalJSON()
	if err != nil {
		return "", err
	}
	var source bytes.Buffer
	if err := json.Indent(&source, compact, "", "  "); err != nil {
		return "", err
	}
	return source.String() + "\n", nil
}

// MarshalJSON returns the file on one line.
func (d Definition) MarshalJSON() ([]byte, error) {
	file, err := encodeStruct(reflect.ValueOf(d), "")
	if err != nil {
		return nil, err
	}
	return file.MarshalJSON()
}

// Retry says how often a step is tried, and with what pauses.
type Retry struct {
	// Attempts includes the first, and defaults to 1.
	Attempts int `key:"attempts"`
	// Backoff is "exponential", the default, "linear" or "fixed".
	Backoff string `key:"backoff"`
	// Delay is the first pause, by default 1s. MaxDelay is the longest, by default 30s.
	Delay    *time.Duration `key:"delay"`
	MaxDelay time.Duration  `key:"max_delay"`
	// When says whether to try again, and can read `error`.
	When Condition `key:"if"`
}

// Budget is a hard cap on model calls. It needs one of its fields, in which 0 is a cap too.
type Budget struct {
	USD    *float64 `key:"usd"`
	Tokens *int     `key:"tokens"`
}

// Concurrency bounds how many runs work at once.
type Concurrency struct {
	// Key is what runs are counted by. Without it, all share one count.
	Key string `key:"key"`
	// Limit defaults to 1.
	Limit int `key:"limit"`
}

// Trigger starts runs by itself. It has Cron or Webhook.
type Trigger struct {
	// Cron is MINUTE HOUR DAY MONTH WEEKDAY, or a name such as @daily. Timezone defaults to UTC.
	Cron     string `key:"cron"`
	Timezone string `key:"timezone"`
	// Overlap is what cron does while its last run goes on: "skip", the default, or "allow".
	Overlap string `key:"overlap"`
	// Input is that of each run that cron starts.
	Input   any     `key:"input"`
	Webhook Webhook `key:"webhook"`
	// When says which of the webhook's requests start a run, and can read `input`.
	When Condition `key:"if"`
}

// Webhook starts a run for each signed request, with its body as the input.
type Webhook struct {
	// Signature is "github" or "standard".
	Signature string `key:"signature"`
	// Secret is the name of a stored secret.
	Secret string `key:"secret"`
}

// Redact says what the readers of a workflow's runs do not see.
type Redact struct {
	// Keys, and those in which one of the RE2 KeyPatterns is found, have their values hidden.
	Keys        []string `key:"keys"`
	KeyPatterns []string `key:"key_patterns"`
	// Paths are places below input, output, metadata or steps.ID.
	Paths []string `key:"paths"`
	// Events are types of events: a name, DOMAIN.* or *.
	Events []string `key:"events"`
}
