package recording_test

import (
	"cmp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/recording"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

const source = `name: pay
redact: {keys: [card]}
tools:
  charge: {http: {url: "http://t.test/charge"}}
steps:
  - {id: one, tool: charge, with: {card: "${{ input.card }}", note: "Card ${{ input.card }}"}}
  - {id: two, tool: charge, with: {card: "${{ input.spare.card }}"}}
  - {id: rest, sleep: 1s}
output: ${{ [steps.one, steps.two] }}
`

var limits = config.Default().Limits

func parse(t *testing.T, source string) *workflow.Workflow {
	definition, err := workflow.Parse(source, limits, nil)
	require.NoError(t, err)
	return definition
}

// record runs a workflow whose tools give back the card that they get.
func record(t *testing.T, source string) (text, warning string) {
	definition, now := parse(t, source), time.Date(2001, 2, 3, 0, 0, 0, 0, time.UTC)
	state := machine.New(definition, limits)
	started := &eventv1.RunStarted{Input: &corev1.Json{Text: `{"card":"4242","spare":{"card":"5555"}}`}, Redaction: definition.RunRedaction(nil)}
	history := state.Start("acme", "run_1", started, now)
	for !event.Final(state.Summary().GetStatus()) {
		now = now.Add(time.Second)
		for _, call := range state.Pending().Calls {
			card, _ := jsontext.Members(call.HTTP.GetArguments().GetText())
			history = append(history, state.Record(machine.Result{Ticket: call.Ticket, Value: &corev1.Json{Text: jsontext.Object(card[0])}}, now)...)
		}
		events, _ := state.Advance(now)
		history = append(history, events...)
	}
	text, warning, err := recording.Record(definition, history, started.GetRedaction(), limits)
	require.NoError(t, err)
	return text, warning
}

func replay(t *testing.T, text, source string) recording.Replayed {
	read, err := recording.Read(text, limits)
	require.NoError(t, err)
	replayed, err := read.Replay(parse(t, source), limits)
	require.NoError(t, err)
	return replayed
}

func TestAHiddenValueHasOnePlaceholderWhereverItGoes(t *testing.T) {
	text, warning := record(t, source)
	assert.Empty(t, warning)
	assert.NotRegexp(t, "4242|5555", text)
	assert.Contains(t, text, "  arguments:\n    card: \"[redacted:1]\"\n    note: \"Card [redacted:1]\"\n")
	assert.Contains(t, text, "  output:\n    - card: \"[redacted:1]\"\n    - card: \"[redacted:2]\"\n")
	assert.Equal(t, recording.Replayed{Updated: []byte(text)}, replay(t, text, source))
}

func TestAWorkflowThatReadsAHiddenValueNeedsAMadeUpOne(t *testing.T) {
	reading := strings.Replace(source, "{id: two,", `{id: two, if: "${{ int(input.card) > 0 }}",`, 1)
	text, warning := record(t, reading)
	assert.Contains(t, warning, "put a made-up one in its place")
	updated := replay(t, strings.ReplaceAll(text, "[redacted:1]", "1"), reading).Updated
	assert.Contains(t, string(updated), "- step: two")
	assert.Empty(t, replay(t, string(updated), reading).Difference)
}

func TestTheFirstDifferenceIsADiff(t *testing.T) {
	text, _ := record(t, source)
	for _, c := range []struct{ old, new, difference, obstacle string }{
		{"{id: two,", "{id: two, needs: [],", "", ""},
		{`"Card `, `"Number `, `(?s)^--- call one/tool, recorded at line \d+\n.*-    note: "Card .*\+    note: "Number `, ""},
		{"sleep: 1s", "sleep: 1h", `(?s)wait rest.*-  for: 1s\n\+  for: 1h`, ""},
		{"  - {id: rest, sleep: 1s}\n", "", `(?s)wait rest.*\n-- wait: rest`, ""},
		{"[steps.one, steps.two]", "1", `(?s)^--- end.*\+  output: 1`, ""},
		{"{id: rest, sleep: 1s}", "{id: rest, tool: charge, timeout: 1s}", `(?s)\+- call: rest/tool`, "the recording has no answer for the call rest/tool"},
		{"{id: rest, sleep: 1s}", "{id: rest, approval: {message: Go}}", `(?s)\+- ask: rest`, "the recording does not have the approval that the step rest waits for"},
	} {
		edited := strings.Replace(source, c.old, c.new, 1)
		replayed := replay(t, text, edited)
		assert.Regexp(t, cmp.Or(c.difference, "^$"), replayed.Difference, c.new)
		if assert.Equal(t, c.obstacle, replayed.Obstacle); c.obstacle == "" {
			assert.Empty(t, replay(t, string(replayed.Updated), edited).Difference, c.new)
		}
	}
}

func TestADamagedRecordingIsNamedSo(t *testing.T) {
	text, _ := record(t, source)
	for length := range len(text) - 1 {
		_, err := recording.Read(text[:length], limits)
		require.ErrorContains(t, err, "the recording is damaged", "cut at %d", length)
	}
	for old, damage := range map[string]string{"- answer:": "- anser:", "  at: ": "  at: soon", "  result:": "  resul:", "tenant:": "tenants:"} {
		_, err := recording.Read(strings.Replace(text, old, damage, 1), limits)
		assert.Regexp(t, `^the recording is damaged: \d+:\d+: `, err)
	}
	_, err := recording.Read(strings.Replace(text, ".v1", ".v2", 1), limits)
	assert.ErrorContains(t, err, "upgrade runmesh")
	assert.Empty(t, replay(t, "\ufeff# A comment.\n"+strings.ReplaceAll(text, "\n", "\r\n"), source).Difference)
}
