package redact

import (
	"cmp"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// The keys of a step's output that hold what a model or a command wrote.
const (
	textKey   = "text"
	stdoutKey = "stdout"
	stderrKey = "stderr"
)

// ends has, by a delta's type, the output's key that hides its text, and the events that may come to hold that.
var ends = map[string]struct {
	key    string
	events []string
}{
	"delta.text":       {textKey, []string{"agent.message", "step.completed"}},
	"delta.thinking":   {textKey, []string{"agent.message"}},
	"delta.tool_input": {textKey, []string{"agent.message", "tool.started", "tool.queued"}},
	"delta.stdout":     {stdoutKey, []string{"step.completed", "step.failed", "tool.completed", "sandbox.command_completed"}},
	"delta.stderr":     {stderrKey, []string{"step.completed", "step.failed", "tool.completed", "sandbox.command_completed"}},
}

// Sieve decides which deltas of one attempt a watcher gets. A value comes after its key, so a text
// streams until a hidden key appears in it, and the rest waits for the redacted event. The zero
// value is ready for use.
type Sieve struct {
	tracks map[track]*sifted
}

type track struct {
	kind  string
	index int32
}

type sifted struct {
	// tail is as much of the text so far as could be the start of a key.
	tail string
	shut bool
}

// Passes takes an attempt's deltas in order, from the first and with no gap.
func (s *Sieve) Passes(r *Redactor, delta *eventv1.Event) bool {
	if r == nil {
		return true
	}
	kind := delta.GetType()
	if end, known := ends[kind]; !known || r.hidesKey(end.key) || r.hidesType(kind) || r.hidesType(end.events...) || r.paths.enter(delta.GetStep()) {
		return false
	}
	if s.tracks == nil {
		s.tracks = map[track]*sifted{}
	}
	words := cmp.Or(delta.GetDeltaText(), delta.GetDeltaThinking(), delta.GetDeltaToolInput())
	id := track{kind, words.GetIndex()}
	if s.tracks[id] == nil {
		s.tracks[id] = &sifted{}
	}
	t := s.tracks[id]
	text := t.tail + words.GetText() + string(cmp.Or(delta.GetDeltaStdout(), delta.GetDeltaStderr()).GetData())
	if colon, _ := r.nextKey(text); colon >= 0 {
		t.shut = true
	}
	t.tail = text[max(len(text)-LongestKey-longestGap, 0):]
	return !t.shut
}
