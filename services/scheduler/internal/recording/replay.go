package recording

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// Replayed is how a recording fared.
type Replayed struct {
	// Difference is a unified diff of the first deed that differs, and is empty if none does.
	Difference string
	// Updated is the file as the definition now makes it. It is nil if there is an Obstacle to making it.
	Updated  []byte
	Obstacle string
}

// Replay gives the recorded inputs to a definition. Deeds that do not depend on each other may come in any order.
func (r *Recording) Replay(definition *workflow.Workflow, limits config.Limits) (Replayed, error) {
	// A placeholder need not fit.
	if err := definition.InputSchema.Check(string(r.Input)); err != nil && !strings.Contains(string(r.Input), "[redacted") {
		refusal := fmt.Sprintf("the input does not fit the input_schema: %v", err)
		return Replayed{Difference: udiff.Unified("input, recorded", "input, replayed", "the run starts\n", refusal+"\n"), Obstacle: refusal}, nil
	}
	made, obstacle := r.play(definition, limits)
	difference, err := diff(r.firstDifference(made, obstacle != ""))
	if err != nil || obstacle != "" {
		return Replayed{Difference: difference, Obstacle: obstacle}, err
	}
	text, err := made.Text()
	return Replayed{Difference: difference, Updated: []byte(text)}, err
}

// firstDifference returns a deed as it was recorded and as it was made again. One is nil if only the other is there.
func (r *Recording) firstDifference(made *Recording, cutShort bool) (was, is *entry) {
	recorded, matched := map[string][]*entry{}, map[*entry]bool{}
	for _, e := range r.entries {
		if e.input == nil {
			recorded[e.key()] = append(recorded[e.key()], e)
		}
	}
	// reached is the line of the latest deed that had been matched before the first difference.
	reached := 0
	for _, e := range made.entries {
		if e.input != nil {
			continue
		}
		var twin *entry
		if twins := recorded[e.key()]; len(twins) > 0 {
			twin, recorded[e.key()], matched[twins[0]] = twins[0], twins[1:], true
		}
		if is == nil && twin != nil {
			reached = max(reached, twin.line)
		}
		if is == nil && (twin == nil || !same(twin.text, e.text)) {
			was, is = twin, e
		}
	}
	// A deed that is left out comes first if it came before that difference, unless the replay stopped short of it.
	for _, e := range r.entries {
		if e.input == nil && !matched[e] && (is == nil || !cutShort && e.line < reached) {
			return e, nil
		}
	}
	return was, is
}

// timing is that of a tool call in an agent's output, which any edit above it may change.
var timing = regexp.MustCompile(`,"start_time":"[^"]*","duration_ms":\d+`)

func same(a, b string) bool {
	if a == b || timing.ReplaceAllString(a, "") == timing.ReplaceAllString(b, "") {
		return true
	}
	first, _ := jsontext.Canonical(a)
	second, _ := jsontext.Canonical(b)
	return first == second
}

func diff(was, is *entry) (string, error) {
	var texts [2]string
	for i, e := range []*entry{was, is} {
		var err error
		if e != nil {
			if texts[i], err = e.yaml(); err != nil {
				return "", err
			}
		}
	}
	if was == nil && is == nil {
		return "", nil
	}
	subject, place := strings.TrimSpace(cmp.Or(was, is).key()), "recorded"
	if was != nil {
		place = fmt.Sprintf("recorded at line %d", was.line)
	}
	return udiff.Unified(subject+", "+place, subject+", replayed", texts[0], texts[1]), nil
}
