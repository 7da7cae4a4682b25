package roster

import (
	"cmp"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// Query selects an agent, and one page of its transcript.
type Query struct {
	ID string
	// StartSeq picks one of the agents that have had the id. 0 picks the latest.
	StartSeq int64
	// The page has at most Size entries, from the events after AfterSeq.
	AfterSeq int64
	Size     int
}

// Page is a part of a transcript.
type Page struct {
	Entries []*agentv1.Entry
	// More is set when other entries follow.
	More bool
}

// Get returns an agent with a page of its transcript, or nil if the run has no such agent.
func (r Run) Get(query Query) (*agentv1.Agent, Page, error) {
	var found *agent
	var said *transcript
	open := roll{}
	for e, err := range r.Events(max(query.StartSeq-1, 0)) {
		if err != nil {
			return nil, Page{}, err
		}
		if subjectOf(e) == query.ID {
			if a := r.take(e); a != nil {
				found, open[query.ID], said = a, a, &transcript{query: query, uses: map[string]*agentv1.ToolUse{}}
			}
			if len(open) > 0 {
				said.fold(e)
			}
		}
		if open.fold(e); query.StartSeq > 0 && len(open) == 0 {
			break
		}
	}
	if found == nil {
		return nil, Page{}, nil
	}
	return found.report(r), said.Page, nil
}

// transcript collects one page from an agent's events.
type transcript struct {
	Page
	query Query
	bytes int
	// uses has the model's tool calls that have begun and not ended, by id.
	uses map[string]*agentv1.ToolUse
}

func (t *transcript) fold(e *eventv1.Event) {
	entry := t.entryOf(e)
	if entry == nil || e.GetSeq() <= t.query.AfterSeq {
		return
	}
	if t.More = len(t.Entries) == t.query.Size || t.bytes >= pageBytes; t.More {
		return
	}
	if proto.Size(entry) > pageBytes {
		entry.Content = &agentv1.Entry_Reference{Reference: &eventv1.Reference{Size: int64(proto.Size(e))}}
	}
	t.Entries, t.bytes = append(t.Entries, entry), t.bytes+proto.Size(entry)
}

// entryOf is nil for an event that adds nothing.
func (t *transcript) entryOf(e *eventv1.Event) *agentv1.Entry {
	entry := &agentv1.Entry{Seq: e.GetSeq(), Time: e.GetTime(), CallId: e.GetCall().GetId()}
	switch use := t.foldUse(e); {
	case use != nil:
		entry.Content = &agentv1.Entry_ToolUse{ToolUse: use}
	case e.GetAgentMessage() != nil:
		entry.Content = &agentv1.Entry_Message{Message: e.GetAgentMessage().GetMessage()}
	case e.GetToolHooked() != nil:
		entry.Content = &agentv1.Entry_Hook{Hook: e.GetToolHooked()}
	case e.GetApprovalResolved() != nil && e.GetCall() != nil:
		entry.Content = &agentv1.Entry_Decision{Decision: e.GetApprovalResolved()}
	case e.GetAgentCompacted() != nil:
		entry.Content = &agentv1.Entry_Compaction{Compaction: e.GetAgentCompacted()}
	case e.GetAgentRecalled() != nil:
		entry.Content = &agentv1.Entry_Recall{Recall: e.GetAgentRecalled()}
	default:
		return nil
	}
	return entry
}

// foldUse returns the record of the model's tool call that an event ends, if it ends one.
func (t *transcript) foldUse(e *eventv1.Event) *agentv1.ToolUse {
	id := e.GetCall().GetId()
	use := t.uses[id]
	if started := event.Tool(e); use == nil && started != nil && started.GetPurpose() == "" {
		t.uses[id] = &agentv1.ToolUse{Name: started.GetName(), Arguments: started.GetArguments(), StartTime: e.GetTime()}
	}
	if use == nil || !event.EndsCall(e) {
		return nil
	}
	delete(t.uses, id)
	completed, failure := e.GetToolCompleted(), e.GetToolFailed()
	use.Outcome, use.Duration = cmp.Or(completed.GetOutcome(), failure.GetOutcome()), durationpb.New(e.GetTime().AsTime().Sub(use.GetStartTime().AsTime()))
	use.Result, use.Attachments, use.Error = completed.GetResult(), completed.GetAttachments(), failure.GetError()
	return use
}
