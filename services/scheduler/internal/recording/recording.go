// Package recording saves a run as a file, and replays such a file against a definition.
//
// A recording is a list of entries: the inputs that the world gave the run, and the deeds of its
// workflow. A replay gives the inputs to a machine, and compares the deeds.
package recording

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

const schemaID = "runmesh.recording.v1"

// Recording is a file that has been read.
type Recording struct {
	header
	// entries has the run's end last.
	entries []*entry
}

// header is how the run began.
type header struct {
	Schema      string          `json:"schema"`
	Workflow    string          `json:"workflow"`
	Run         string          `json:"run"`
	Tenant      string          `json:"tenant"`
	Began       time.Time       `json:"began"`
	Input       json.RawMessage `json:"input"`
	Attachments []file          `json:"attachments,omitempty"`
	Workspace   bool            `json:"workspace,omitempty"`
	Model       string          `json:"model,omitempty"`
	Loans       []Loan          `json:"loans,omitempty"`
	Resume      *resumption     `json:"resume,omitempty"`
	Redact      *rules          `json:"redact,omitempty"`
}

// Loan is an agent that a child run's parent lent it.
type Loan struct {
	Role     string `json:"role"`
	Workflow string `json:"workflow"`
	Agent    string `json:"agent"`
	System   string `json:"system,omitempty"`
}

type resumption struct {
	Agent    string    `json:"agent"`
	Turns    int32     `json:"turns"`
	Messages []message `json:"messages"`
}

type rules struct {
	Keys        []string `json:"keys,omitempty"`
	KeyPatterns []string `json:"key_patterns,omitempty"`
	Paths       []string `json:"paths,omitempty"`
	Events      []string `json:"events,omitempty"`
}

func rulesOf(r *corev1.Redaction) *rules {
	if r == nil {
		return nil
	}
	return &rules{r.GetKeys(), r.GetKeyPatterns(), r.GetPaths(), r.GetEvents()}
}

func (r *rules) proto() *corev1.Redaction {
	if r == nil {
		return nil
	}
	return &corev1.Redaction{Keys: r.Keys, KeyPatterns: r.KeyPatterns, Paths: r.Paths, Events: r.Events}
}

func headerOf(e *eventv1.Event) header {
	started := e.GetRunStarted()
	h := header{
		Schema: schemaID, Workflow: e.GetWorkflow(), Run: e.GetRunId(), Tenant: e.GetTenant(),
		Input: raw(started.GetInput()), Attachments: filesOf(started.GetAttachments()), Model: started.GetModel(), Workspace: started.GetWorkspace() != nil,
	}
	for _, loan := range started.GetParent().GetLoans() {
		h.Loans = append(h.Loans, Loan{loan.GetRole(), loan.GetWorkflow(), loan.GetAgent(), loan.GetSystem()})
	}
	if from := started.GetResumption(); from != nil {
		h.Resume = &resumption{from.GetAgent(), from.GetTurns(), each(from.GetMessages(), messageOf)}
	}
	return h
}

// started returns the first event of a run with some rules.
func (h header) started(rules *corev1.Redaction) *eventv1.RunStarted {
	started := &eventv1.RunStarted{Input: value(h.Input), Attachments: each(h.Attachments, file.proto), Model: h.Model, Redaction: rules, Snapshot: new(false)}
	if len(h.Loans) > 0 {
		started.Parent = &eventv1.Parent{Loans: each(h.Loans, func(l Loan) *eventv1.Loan {
			return &eventv1.Loan{Role: l.Role, Workflow: l.Workflow, Agent: l.Agent, System: l.System}
		})}
	}
	if from := h.Resume; from != nil {
		started.Resumption = &eventv1.AgentResumption{Agent: from.Agent, Turns: from.Turns, Messages: each(from.Messages, message.proto)}
	}
	return started
}

// entry is an input or a deed.
type entry struct {
	// kind is its first key, and subject that key's value.
	kind, subject string
	// text is all of it, as a JSON object.
	text string
	// input is nil for a deed, and line is 0 for an entry that is in no file.
	input *input
	line  int
}

// key is the same for the entries that are about one thing.
func (e *entry) key() string {
	return e.kind + " " + e.subject
}

// Text returns the file.
func (r *Recording) Text() (string, error) {
	var out strings.Builder
	// Each entry is written by itself, so that a long run's syntax tree is never whole in memory.
	head, err := yamldoc.Write(jsontext.Of(r.header))
	out.WriteString(head + "history:\n")
	for _, e := range r.entries {
		text, failure := e.yaml()
		out.WriteString(text)
		err = cmp.Or(err, failure)
	}
	return out.String(), err
}

func (e *entry) yaml() (string, error) {
	if e.kind == ofEnd {
		return yamldoc.Write(e.text)
	}
	return yamldoc.Write(jsontext.Array(e.text))
}
