package recording

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// Record returns the file of a run that has ended. The deeds in it are those of a replay, so they have
// placeholders wherever the workflow copies one. If the replay takes another course than the run did,
// they are the run's own, and a warning says why.
func Record(definition *workflow.Workflow, history []*eventv1.Event, rules *corev1.Redaction, limits config.Limits) (text, warning string, err error) {
	told, err := transcribe(definition, history, rules, limits)
	if err != nil {
		return "", "", err
	}
	if text, err = told.Text(); err != nil {
		return "", "", err
	}
	read, err := Read(text, limits)
	if err != nil {
		return text, err.Error(), nil
	}
	again, obstacle := read.play(definition, limits)
	switch cause := cmp.Or(obstacle, read.strayIn(again)); {
	case cause == "":
		text, err = again.Text()
		return text, "", err
	case rules != nil:
		return text, cause + "; if the workflow reads a redacted value, put a made-up one in its place and run `runmesh test --update`", nil
	default:
		return text, cause, nil
	}
}

// strayIn says how a replay went another way than a run, and is empty if it did not.
func (r *Recording) strayIn(again *Recording) string {
	deeds, calls := map[string]bool{}, map[string][]string{}
	for _, e := range again.entries {
		deeds[e.key()] = true
	}
	for _, e := range r.entries {
		if e.input == nil && !deeds[e.key()] {
			return "a replay does not come to the " + e.key()
		} else if e.kind == ofCall {
			calls[e.subject] = append(calls[e.subject], e.text)
		}
	}
	for _, e := range again.entries {
		if e.kind == ofCall && r.Redact == nil && !slices.ContainsFunc(calls[e.subject], func(made string) bool { return same(made, e.text) }) {
			return "a replay asks for something else in the " + e.key()
		}
	}
	var ends [2]struct{ End deed }
	for i, of := range []*Recording{r, again} {
		_ = json.Unmarshal([]byte(of.entries[len(of.entries)-1].text), &ends[i])
	}
	// What is hidden may have been copied into the output.
	if ends[0].End.Status != ends[1].End.Status || r.Redact == nil && !same(jsontext.Of(ends[0]), jsontext.Of(ends[1])) {
		return "a replay ends otherwise than the run did"
	}
	return ""
}

// transcriber makes the entries of a history.
type transcriber struct {
	*scribe
	history, shown []*eventv1.Event
	placeholders   placeholders
	// origin is when the run would have begun, had each fork followed its source at once.
	origin time.Time
	// started has the event with which each call's latest attempt began, and forked is when the latest fork was made.
	started map[string]*eventv1.Event
	forked  time.Time
	// talkers has the step that asked last for each conversation.
	talkers map[conversation]string
}

func transcribe(definition *workflow.Workflow, history []*eventv1.Event, rules *corev1.Redaction, limits config.Limits) (*Recording, error) {
	t := &transcriber{history: history, shown: history, placeholders: placeholders{}, started: map[string]*eventv1.Event{}, talkers: map[conversation]string{}}
	t.scribe = newScribe(definition, limits, rules, t.placeholders.reuse)
	if rules != nil {
		t.shown = each(history, func(e *eventv1.Event) *eventv1.Event { return t.redactor.Event(proto.CloneOf(e)) })
	}
	r := &Recording{}
	if err := decode(t.placeholders.number(jsontext.Of(headerOf(history[0])), jsontext.Of(headerOf(t.shown[0]))), &r.header); err != nil {
		return nil, err
	}
	t.origin = slices.MinFunc([]time.Time{t.timeOf(0), t.timeOf(1)}, time.Time.Compare)
	r.Redact, r.Began = rulesOf(rules), t.origin
	for start, end := 0, 0; start < len(history); start = end {
		// The events of one commit have one time.
		for end = start + 1; start > 0 && end < len(history) && t.timeOf(end).Equal(t.timeOf(start)); {
			end++
		}
		entries, err := t.commit(start, end)
		if err != nil {
			return nil, err
		}
		r.entries = append(r.entries, entries...)
	}
	return r, nil
}

func (t *transcriber) timeOf(i int) time.Time {
	return t.history[i].GetTime().AsTime()
}

// commit returns the entries of some events that came together. If no input caused them, the clock did.
func (t *transcriber) commit(start, end int) (entries []*entry, _ error) {
	var chores []string
	for i := start; i < end; i++ {
		e := t.history[i]
		if e.GetRunForked() != nil {
			t.origin, t.forked = t.origin.Add(t.timeOf(i).Sub(t.timeOf(i-1))), t.timeOf(i)
		}
		slot := cmp.Or(e.GetSlotRequested(), e.GetSlotGranted(), e.GetSlotReleased())
		talk := conversation{slot.GetWorkflow(), slot.GetAgent(), slot.GetKey()}
		if e.GetSlotRequested().GetAgent() != "" {
			t.talkers[talk] = e.GetStep()
		}
		if chore := choreOf(e, t.started[e.GetCall().GetId()].GetToolQueued() != nil, t.talkers[talk]); chore != "" {
			chores = append(chores, chore)
		}
		given, err := t.input(i)
		if err != nil {
			return nil, err
		}
		done, err := t.take(e)
		if err != nil {
			return nil, err
		}
		if entries = append(entries, given, done); e.GetModelStarted() != nil || event.Tool(e) != nil {
			t.started[e.GetCall().GetId()] = e
		}
	}
	entries = slices.DeleteFunc(entries, func(e *entry) bool { return e == nil })
	at := t.timeOf(start).Sub(t.origin)
	switch caused := slices.ContainsFunc(entries, func(e *entry) bool { return e.input != nil }); {
	case start > 0 && !caused:
		return slices.Insert(entries, 0, tick(at, chores)), nil
	case chores != nil && end < len(t.history):
		return append(entries, tick(at, chores)), nil
	default:
		return entries, nil
	}
}

func tick(at time.Duration, chores []string) *entry {
	in := &input{Clock: new(offset(at)), Done: chores}
	return &entry{kind: ofClock, text: jsontext.Of(in), input: in}
}

// input returns the one that an event which is yet to be folded tells of, or nil.
func (t *transcriber) input(i int) (*entry, error) {
	e := t.history[i]
	whole := inputAt(t.history, i)
	if whole == nil || whole.Answer != "" && !t.fromOutside(e) {
		return nil, nil
	}
	shown := inputAt(t.shown, i)
	whole.At = offset(t.timeOf(i).Sub(t.origin))
	shown.At, shown.Signal = whole.At, whole.Signal
	return entryOf(t.placeholders.number(jsontext.Of(whole), jsontext.Of(shown)))
}

// fromOutside is false for the end of an attempt that the machine itself refused, or that a fork cut off.
func (t *transcriber) fromOutside(e *eventv1.Event) bool {
	at := e.GetTime().AsTime()
	return t.state.Awaits(&effectv1.Ticket{Step: e.GetStep(), Call: e.GetCall()}) &&
		(event.Failure(e) == nil || !at.Equal(t.forked) && !at.Equal(t.started[e.GetCall().GetId()].GetTime().AsTime()))
}
