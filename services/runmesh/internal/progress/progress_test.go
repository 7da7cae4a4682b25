package progress

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/types/known/timestamppb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// transcript has a retry, a reset, deltas that stop short, a refused tool and text with controls.
const transcript = `
run_id: "run_1" workflow: "report" run_started {}
step: "fetch" step_started {kind: "run"}
step: "fetch" call {id: "c" attempt: 1} sandbox_command_started {}
step: "fetch" call {id: "c" attempt: 1} delta_stdout {data: "one\ntw"}
step: "fetch" call {id: "c" attempt: 1} sandbox_command_completed {}
step: "fetch" step_completed {output {text: '{"stdout":"one\\ntwo\\n","stderr":"slow","exit_code":0}'} duration {seconds: 4}}
step: "ask" step_started {kind: "agent"}
step: "ask" agent: "ask" agent_spawned {name: "helper" model: "m/x"}
step: "ask" agent: "ask" agent_turn_started {}
step: "ask" agent: "ask" call {id: "m" attempt: 1} model_started {}
step: "ask" agent: "ask" call {id: "m" attempt: 1} delta_text {text: "Cut o"}
step: "ask" agent: "ask" call {id: "m" attempt: 1} model_failed {error {message: "429"} retry_time {seconds: 14}}
step: "ask" agent: "ask" call {id: "m" attempt: 2} model_started {}
step: "ask" agent: "ask" call {id: "m" attempt: 2} delta_text {text: "Discarded"}
step: "ask" agent: "ask" call {id: "m" attempt: 2} delta_reset {}
step: "ask" agent: "ask" call {id: "m" attempt: 2} delta_text {text: "Let me"}
step: "ask" agent: "ask" call {id: "m" attempt: 2} model_completed {usage {input_tokens: 1200 output_tokens: 30}}
step: "ask" agent: "ask" agent_message {message {role: ROLE_ASSISTANT parts {text: "Let me look at 日本語 and \x1b[2J the rest of it, slowly and with care."}}}
step: "ask" agent: "ask" call {id: "t" attempt: 1} tool_started {name: "run_code" arguments {text: '{"language":"bash","code":"seq 8; exit 2"}'}}
step: "ask" agent: "ask" call {id: "u" attempt: 1} tool_failed {name: "rm\x07" error {message: "no such tool"}}
step: "ask" agent: "ask" call {id: "t" attempt: 1} tool_completed {name: "run_code" result {text: '{"stdout":"1\\n2\\n3\\n4\\n5\\n6\\n7\\n8\\n","exit_code":2}'} duration {seconds: 2}}
step: "ask" agent: "ask" agent_turn_ended {}
step: "ask" agent: "ask" agent_settled {stop_reason: "max_turns"}
step: "ask" step_completed {duration {seconds: 17}}
run_completed {usage {input_tokens: 1200 output_tokens: 30} duration {seconds: 24}}
`

// events reads the transcript, at one event a second.
func events(t *testing.T, transcript string) []*eventv1.Event {
	var all []*eventv1.Event
	for line := range strings.Lines(strings.TrimSpace(transcript)) {
		event := &eventv1.Event{}
		require.NoError(t, prototext.Unmarshal([]byte(line), event), line)
		event.Time = &timestamppb.Timestamp{Seconds: int64(len(all) + 1)}
		all = append(all, event)
	}
	return all
}

// window plays frames as a terminal does, and fails the test on one that a terminal would garble.
type window struct {
	t             *testing.T
	width, height int
	lines         []string
}

var cursorUp = regexp.MustCompile(`\x1b\[(\d*)A`)

func (w *window) Size() (width, height int) { return w.width, w.height }

func (w *window) Write(frame []byte) (int, error) {
	if up := cursorUp.FindSubmatch(frame); up != nil {
		rows, _ := strconv.Atoi(string(up[1]))
		require.Less(w.t, max(rows, 1), w.height, "the cursor cannot reach what has scrolled away")
		w.lines = w.lines[:len(w.lines)-max(rows, 1)]
	}
	require.NotContains(w.t, string(frame), "\x1b[2J")
	for line := range strings.Lines(ansi.Strip(string(bytes.ReplaceAll(frame, []byte("\r"), nil)))) {
		require.Less(w.t, ansi.StringWidth(line), w.width, line)
		w.lines = append(w.lines, line)
	}
	return len(frame), nil
}

// play draws a frame after each event, and returns what the window held after each.
func play(t *testing.T, transcript string, width, height int) (frames []string) {
	screen := &window{t: t, width: width, height: height}
	view := &live{screen: screen, tree: newTree()}
	all := events(t, transcript)
	for i, event := range all {
		view.Show(event)
		occasion := passing
		if i == len(all)-1 {
			occasion = closing
		}
		view.paint(event.GetTime().AsTime(), occasion)
		frames = append(frames, strings.Join(screen.lines, ""))
	}
	return frames
}

func TestTheTreeEndsAsTheRunDid(t *testing.T) {
	frames := play(t, transcript, 61, 40)
	assert.Equal(t, `report  run_1

✓ fetch  run                                            4.0s
  ▏ one
  ▏ two
  ▏ slow
✓ ask  helper on m/x         1,200 tokens in, 30 out · 17.0s
  └ turn 1                   1,200 tokens in, 30 out · 13.0s
    ↻ attempt 1 failed, trying again in 2.0s: 429
    Let me look at 日本語 and ␛[2J the rest of it, slowly
    and with care.
    ✗ run_code  bash                                    2.0s
      $ seq 8; exit 2
      ▏ … 3 earlier lines
      ▏ 4
      ▏ 5
      ▏ 6
      ▏ 7
      ▏ 8
      exit code 2
    ✗ rm␇                                                0ms
      no such tool
  stopped early: max_turns

✓ completed                  1,200 tokens in, 30 out · 24.0s
`, frames[len(frames)-1])

	assert.Contains(t, frames[10], "Cut o")
	assert.NotContains(t, frames[11], "Cut o", "a failed attempt's text goes")
	assert.Contains(t, frames[13], "Discarded")
	assert.NotContains(t, frames[14], "Discarded", "and so does text that was reset")
	assert.Contains(t, frames[15], "Let me\n")
}

// costly has a call that is put off, an alias that moves on in mid-answer, and a child run.
const costly = `
run_id: "run_1" workflow: "report" run_started {}
step: "all" step_started {kind: "sequence"}
step: "all.ask" step_started {kind: "agent"}
step: "all.ask" agent: "all.ask" agent_turn_started {}
step: "all.ask" agent: "all.ask" call {id: "m" attempt: 1} model_started {}
step: "all.ask" agent: "all.ask" call {id: "m" attempt: 1} model_failed {error {message: "no room"} deferred: true retry_time {seconds: 66}}
step: "all.ask" agent: "all.ask" call {id: "m" attempt: 2} model_started {}
step: "all.ask" agent: "all.ask" call {id: "m" attempt: 2} delta_text {text: "A long false start"}
step: "all.ask" agent: "all.ask" call {id: "m" attempt: 2} delta_reset {}
step: "all.ask" agent: "all.ask" call {id: "m" attempt: 2} delta_text {text: "An"}
step: "all.ask" agent: "all.ask" call {id: "m" attempt: 2} delta_text {offset: 2 text: "ew"}
step: "all.ask" agent: "all.ask" call {id: "m" attempt: 2} model_completed {usage {input_tokens: 10 output_tokens: 2 cost_usd: 0.000014} route {model: "a/x" error: "cut \x1b[2J off"} route {model: "b/y"}}
step: "all.ask" agent: "all.ask" agent_turn_ended {}
step: "all.ask" step_completed {usage {input_tokens: 10 output_tokens: 2 cost_usd: 0.000014}}
step: "all.child" step_started {kind: "workflow"}
step: "all.child" call {id: "c" attempt: 1} tool_failed {usage {input_tokens: 90 output_tokens: 8 cost_usd: 0.25}}
step: "all.child" step_failed {usage {input_tokens: 90 output_tokens: 8 cost_usd: 0.25}}
step: "all" step_failed {usage {input_tokens: 100 output_tokens: 10 cost_usd: 0.250014}}
run_failed {usage {input_tokens: 100 output_tokens: 10 cost_usd: 0.250014}}
`

func TestCostsAndFallbacksAreShown(t *testing.T) {
	frames := play(t, costly, 81, 40)
	assert.Contains(t, frames[10], "Anew\n")
	assert.NotContains(t, frames[10], "false start")

	var out strings.Builder
	view := New(terminal.NewWriter(&out), false)
	for _, event := range events(t, costly) {
		view.Show(event)
	}
	for _, shown := range []string{frames[len(frames)-1], out.String()} {
		assert.Contains(t, shown, "put off, trying again in 1m00s: no room")
		assert.Contains(t, shown, "fell back from a/x to b/y: cut ␛[2J off")
		assert.Regexp(t, `ask.* 10 tokens in, 2 out · \$0\.000014`, shown)
		assert.Regexp(t, `child.* 90 tokens in, 8 out · \$0\.2500`, shown)
		assert.Equal(t, 2, strings.Count(shown, "100 tokens in, 10 out · $0.2500"), "the sequence and the run:\n%s", shown)
	}
}

func TestASmallWindowLosesNothing(t *testing.T) {
	for _, width := range []int{2, 9, 30, 61, 300} {
		roomy := play(t, transcript, width, 1000)
		for _, height := range []int{2, 4, 6, 12} {
			t.Run(fmt.Sprint(width, "x", height), func(t *testing.T) {
				frames := play(t, transcript, width, height)
				assert.Equal(t, roomy[len(roomy)-1], frames[len(frames)-1])
			})
		}
	}
}

func TestAnUnfinishedRunStaysOnTheScreen(t *testing.T) {
	screen := &window{t: t, width: 80, height: 24}
	view := &live{screen: screen, tree: newTree(), stop: func() {}}
	for _, event := range events(t, transcript)[:4] {
		view.Show(event)
	}
	view.Connection(assert.AnError)
	view.paint(time.Unix(5, 0), passing)
	assert.Contains(t, screen.lines[len(screen.lines)-1], "reconnecting")
	view.Close()
	assert.Regexp(t, `○ fetch .*\n  ▏ one\n  ▏ tw\n\n○ not finished`, strings.Join(screen.lines, ""))
}

func TestAPipeGetsEachLineOnce(t *testing.T) {
	var out strings.Builder
	view := New(terminal.NewWriter(&out), false)
	for _, event := range events(t, transcript) {
		view.Show(event)
	}
	view.Close()
	assert.Equal(t, `run run_1 of report started
[fetch] started (run)
[fetch] | one
[fetch] | two
[fetch] ! slow
[fetch] completed in 4.0s
[ask] started (agent)
[ask] agent helper on m/x
[ask] turn 1
[ask] attempt 1 failed, trying again in 2.0s: 429
[ask] > Let me look at 日本語 and ␛[2J the rest of it, slowly and with care.
[ask] run_code bash
[ask] $ seq 8; exit 2
[ask] rm␇: no such tool
[ask] | 1
[ask] | 2
[ask] | 3
[ask] | 4
[ask] | 5
[ask] | 6
[ask] | 7
[ask] | 8
[ask] run_code ended in 2.0s · exit code 2
[ask] stopped early: max_turns
[ask] completed in 17.0s
run completed in 24.0s · 1,200 tokens in, 30 out
`, out.String())
}
