package runtimes

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/dialogue"
)

const (
	// lingering is how long a runtime may take to exit after its last line.
	lingering = 30 * time.Second
	// longestName bounds a session's id, a call's and a tool's name.
	longestName = 256
	onMaxTurns  = "max_turns"
)

// session is a runtime at work on one task.
type session struct {
	Task
	// raw is the task as the run wrote it.
	raw string
	// stdin is the program's standard input.
	stdin *dialogue.Outbox
	log   heldLog

	ctx  context.Context
	kill context.CancelCauseFunc
	talk *dialogue.Talk
	// before has the files as the process found them. It goes with `init`.
	before    *eventv1.SandboxCheckpoint
	connected bool
	// said has the whole texts so far, and draft the pieces of the next.
	said, draft strings.Builder
	// open has the calls that await their results, by id.
	open map[string]*openCall
	// ended counts the calls that have had each id, since some providers number the calls of each answer afresh.
	ended map[string]int
	// last is `done` or `error`, once that has come.
	last Line
}

// openCall is a tool call that has begun.
type openCall struct {
	name  string
	asked bool
	// answered is set by the verdict.
	answered atomic.Bool
}

// object is JSON for a program.
type object = map[string]any

// send writes a line to the program. It does not block.
func (s *session) send(value any) {
	s.stdin.Put(jsontext.Of(value))
}

// tell passes a line on to the run. Decide gets the verdict on a `permission`, and must not block.
func (s *session) tell(line Line, decide func(Verdict)) (err error) {
	if err := s.check(line); err != nil {
		return err
	}
	remark, id := &brokerv1.ConverseResponse{}, line.ID
	call := s.follow(&line)
	switch line.Type {
	case "init":
		s.connected, remark.Checkpoint = true, s.before
	case "text", "thinking":
		if s.stream(line); line.Partial || line.Text == "" {
			return nil
		}
	case "tool_result":
		remark.Checkpoint, err = s.talk.Save(s.ctx)
	case "usage":
		if remark.Usage = s.talk.Meter.Take(); remark.GetUsage() == nil {
			return nil
		}
	case "done", "error":
		if line.Type == "done" && s.draft.Len() > 0 {
			// The pieces are all that there is of the answer.
			err = s.tell(Line{Type: "text", Text: s.draft.String()}, nil)
		}
		s.last = line
		s.stdin.Close()
		kill := s.kill
		time.AfterFunc(lingering, func() { kill(errLingers) })
		return err
	case "tool_use", "permission":
	default:
		// A later version of the protocol may have more.
		return nil
	}
	remark.Line = jsontext.Of(line)
	return cmp.Or(err, s.talk.Say(s.ctx, remark, func(reply string) {
		var verdict Verdict
		if line.Type == "permission" && json.Unmarshal([]byte(reply), &verdict) == nil {
			call.answered.Store(true)
			verdict.ID = id
			decide(verdict)
		}
	}))
}

// follow returns the call that a line begins or asks about. It gives the line an id that no earlier call had, so that
// none passes on another's approval.
func (s *session) follow(line *Line) *openCall {
	id := line.ID
	end := func() {
		delete(s.open, id)
		s.ended[id]++
	}
	if line.Type == "permission" && s.open[id] != nil && s.open[id].asked {
		end()
	}
	if earlier := s.ended[id]; earlier > 0 {
		line.ID += "~" + strconv.Itoa(earlier)
	}
	switch line.Type {
	case "tool_use", "permission":
		call := cmp.Or(s.open[id], &openCall{name: line.Name})
		s.open[id], call.asked = call, call.asked || line.Type == "permission"
	case "tool_result":
		end()
	}
	return s.open[id]
}

// stream gives watchers the pieces of texts, so that those add up to the whole texts and what has come of the next.
func (s *session) stream(line Line) {
	switch live := s.talk.Live; {
	case line.Type == "thinking" && line.Partial:
		live.Thinking(line.Text)
	case line.Type == "thinking":
	case line.Partial:
		s.draft.WriteString(line.Text)
		live.Text(line.Text)
	default:
		s.said.WriteString(line.Text)
		rest, follows := strings.CutPrefix(line.Text, s.draft.String())
		if s.draft.Reset(); !follows {
			live.Reset()
			rest = s.said.String()
		}
		live.Text(rest)
	}
}

func (s *session) check(line Line) error {
	usesTool := line.Type == "tool_use" || line.Type == "permission"
	switch missing := s.lacks(line.Capabilities); {
	case !s.connected && line.Type != "init" && line.Type != "error":
		return breach("its first line has the type %.80q, and not `init`", line.Type)
	case line.Type == "init" && missing != nil:
		return &dialogue.Failure{Code: fault.Failed, Message: "the agent needs a runtime that declares the capabilities: " + strings.Join(missing, ", ")}
	case (usesTool || line.Type == "tool_result") && line.ID == "", usesTool && line.Name == "":
		return breach("a line of the type `%s` has no id, or no name", line.Type)
	case max(len(line.Session), len(line.ID), len(line.Name), len(strings.Join(line.Capabilities, ""))) > longestName:
		return breach("a line of the type `%s` has an id or a name of over %d bytes", line.Type, longestName)
	default:
		return nil
	}
}
