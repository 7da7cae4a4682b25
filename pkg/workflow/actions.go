package workflow

import "time"

// Set gives a value.
type Set struct {
	Value any `key:"set,always"`
}

// Run runs a script in the sandbox, and gives {stdout, stderr, exit_code, attachments}.
type Run struct {
	// Script holds no expressions. Values reach it through Env or Stdin.
	Script string            `key:"run,always"`
	Env    map[string]string `key:"env"`
	// Stdin goes as it is if it is text, and otherwise as JSON.
	Stdin any `key:"stdin"`
	// Cwd defaults to /workspace, and Shell to "sh -e".
	Cwd   string `key:"cwd"`
	Shell string `key:"shell"`
}

// Tool calls a tool, and gives its result.
type Tool struct {
	Name string `key:"tool,always"`
	// With is the arguments, by default {}.
	With any `key:"with"`
}

// Agent gives an agent a task, as Prompt or as Messages.
type Agent struct {
	// Name may be an expression.
	Name   string `key:"agent,always"`
	Prompt string `key:"prompt"`
	// Messages is a list of [Message] that ends with the user's, or an expression.
	Messages any `key:"messages"`
	// Attachments is a list of files or an expression, and defaults to the run's.
	Attachments any `key:"attachments"`
	// Conversation is a key under which the history goes on, across steps and runs.
	Conversation string `key:"conversation"`
}

// Message is a part of a conversation.
type Message struct {
	// Role is "user" or "assistant".
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Code runs a program that has durable steps of its own, and gives what it returns.
type Code struct {
	// Language is "typescript" or "python".
	Language string `key:"code.language,always"`
	// Bundle is the program as one file, as `runmesh register` makes it.
	Bundle string `key:"code.bundle,always"`
	// With is the program's input, by default the run's.
	With any `key:"with"`
}

// Workflow starts a child run, and gives its output.
type Workflow struct {
	// Ref is NAME, NAME@VERSION or NAME@DIGEST.
	Ref string `key:"workflow,always"`
	// With is the child's input, by default this run's.
	With any `key:"with"`
	// Agents lends the child this file's agents, by the roles that they take there.
	Agents map[string]string `key:"agents"`
}

// Approval waits for a person, and gives {approved, approver, comment, data}. A rejection fails the step.
type Approval struct {
	Message string `key:"approval.message,always"`
	Payload any    `key:"approval.payload"`
	// Approvers are the names of the keys that may decide. The default is any that has the right.
	Approvers []string `key:"approval.approvers"`
}

// Wait gives the payload of an event that was sent to the run.
type Wait struct {
	Event string `key:"wait.event,always"`
	// Match has what the payload must hold.
	Match any `key:"wait.match"`
}

// Sleep waits for a length of time.
type Sleep struct {
	// Expr takes the place of For, with an expression that gives a text like "1h30m".
	Expr string        `key:"sleep"`
	For  time.Duration `key:"sleep,always"`
}

// Emit adds the event custom.NAME to the run's.
type Emit struct {
	Name    string `key:"emit.name,always"`
	Payload any    `key:"emit.payload"`
}

// Log writes a line to the run's events.
type Log struct {
	Text string `key:"log,always"`
	// Level is "debug", "info", which is the default, "warn" or "error".
	Level string `key:"level"`
}

// Metadata sets keys of the run's metadata.
type Metadata struct {
	// Values is a map, in which nil removes a key, or an expression.
	Values any `key:"metadata,always"`
}

// Fail fails the step.
type Fail struct {
	Message string `key:"fail,always"`
}
