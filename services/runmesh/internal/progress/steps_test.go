package progress

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

const nested = `
run_id: "run_1" workflow: "nested" run_started {}
step: "both" step_started {kind: "parallel" attempt: 1}
step: "both.each" step_started {kind: "map" attempt: 1 input {text: "[1,2]"}}
step: "both.each[0].say" step_started {kind: "log" attempt: 1}
step: "both.each[0].say" log_written {level: "info" text: "hello"}
step: "both.each[0].say" step_completed {}
step: "both.each[1].say" step_skipped {kind: "log"}
step: "both.each" step_completed {}
step: "both.page" step_started {kind: "tool" attempt: 1}
step: "both.page" call {id: "p" attempt: 1} tool_queued {name: "pager" queue: "ops"}
step: "both.page" call {id: "p" attempt: 1} tool_failed {name: "pager" error {message: "busy"}}
step: "both.page" step_retrying {attempt: 1 error {message: "busy"} retry_time {seconds: 13}}
step: "both.page" step_started {kind: "tool" attempt: 2}
step: "both.page" step_failed {error {message: "still busy" step: "both.page"} continued: true}
step: "both.ok" step_started {kind: "approval" attempt: 1}
step: "both.ok" approval_requested {id: "a"}
step: "both.ok" approval_resolved {id: "a" decision: DECISION_APPROVED approver: "ops" comment: "fine"}
step: "both.ok" step_completed {}
step: "both.paid" step_started {kind: "wait" attempt: 1 input {text: '{"event":"paid"}'}}
step: "both.kid" step_started {kind: "workflow" attempt: 1}
step: "both.kid" call {id: "k" attempt: 1} tool_started {name: "child" child_run_id: "run_2"}
run_ending {cancellation {}}
step: "both.paid" step_cancelled {}
step: "both.kid" call {id: "k" attempt: 1} tool_failed {name: "child" outcome: OUTCOME_CANCELLED}
step: "both.kid" step_cancelled {}
step: "both" step_cancelled {}
step: "finally.nap" step_started {kind: "sleep" attempt: 1 input {text: '"1s"'}}
step: "finally.nap" step_completed {}
run_cancelled {}
`

func TestStepsNestAsATree(t *testing.T) {
	frames := play(t, nested, 61, 40)
	assert.Equal(t, `nested  run_1

⊘ both  parallel · cancelled                           24.0s
  ├ ✓ each  map · 2 of 2 items                          5.0s
  │   ├ ✓ [0].say  log                                  2.0s
  │   │   hello
  │   └ - [1].say  skipped
  ├ ✗ page  tool                                        5.0s
  │   ↻ attempt 1 failed, trying again in 1.0s: busy
  │   still busy · the run goes on
  ├ ✓ ok  approval                                      3.0s
  │   approved by ops: fine
  ├ ⊘ paid  wait for paid · cancelled                   4.0s
  └ ⊘ kid  child as run_2 · cancelled                   5.0s
✓ finally.nap  sleep 1s                                 1.0s

⊘ cancelled                                            28.0s
`, frames[len(frames)-1])
	for frame, want := range map[int]string{
		9: "○ page  waiting for a worker of the queue ops", 11: "waiting to try again", 15: "○ ok  waiting for approval",
		18: "waiting for the event paid", 21: " cancelling ",
	} {
		assert.Contains(t, frames[frame], want)
	}
}

// showMap shows a map whose items have five steps each, a hundred at a time. Every thousandth fails.
func showMap(view View, items int, midway func()) {
	show := func(step string, event *eventv1.Event) {
		event.Step, event.Time = step, &timestamppb.Timestamp{Seconds: 1}
		view.Show(event)
	}
	started := func(kind, input string) *eventv1.Event {
		return &eventv1.Event{Payload: &eventv1.Event_StepStarted{StepStarted: &eventv1.StepStarted{Kind: kind, Attempt: 1, Input: &corev1.Json{Text: input}}}}
	}
	completed := &eventv1.Event{Payload: &eventv1.Event_StepCompleted{StepCompleted: &eventv1.StepCompleted{}}}
	show("", &eventv1.Event{Payload: &eventv1.Event_RunStarted{RunStarted: &eventv1.RunStarted{}}})
	show("all", started("map", "["+strings.Repeat("0,", items-1)+"0]"))
	const width = 100
	for item := range items + width {
		if item == items/2 {
			midway()
		}
		if path := fmt.Sprintf("all[%d].last", item-width); item >= width && item%1000 == width {
			show(path, &eventv1.Event{Payload: &eventv1.Event_StepFailed{StepFailed: &eventv1.StepFailed{Error: &corev1.Error{Step: path, Message: "no luck"}}}})
		} else if item >= width {
			show(path, completed)
		}
		if item < items {
			for _, id := range []string{"a", "b", "c", "d"} {
				show(fmt.Sprintf("all[%d].%s", item, id), started("set", ""))
				show(fmt.Sprintf("all[%d].%s", item, id), completed)
			}
			show(fmt.Sprintf("all[%d].last", item), started("set", ""))
		}
	}
	show("all", completed)
	view.Close()
}

func TestALargeMapFoldsToACountWithItsFailures(t *testing.T) {
	screen := &window{t: t, width: 80, height: 24}
	view := &live{screen: screen, tree: newTree(), stop: func() {}}
	showMap(view, 10_000, func() {
		assert.Less(t, len(view.tree.steps["all"].children), 300, "what has ended is let go")
		view.paint(time.Unix(2, 0), passing)
		assert.Regexp(t, `4,895 of 10,000 items · 5 failed(?s:.*)\[4904\].last.*\n.*95 more steps in flight`, strings.Join(screen.lines, ""))
	})
	final := strings.Join(screen.lines, "")
	assert.Regexp(t, `✓ all  map · 9,990 of 10,000 items · 10 failed.*\n  ├ ✗ \[0\].last.*\n  │   no luck\n`, final)
	assert.Equal(t, fewItems, strings.Count(final, "no luck"))

	var folded, unfolded strings.Builder
	showMap(New(terminal.NewWriter(&folded), false), 10_000, func() {})
	assert.Contains(t, folded.String(), "[all[9000].last] failed after 0ms · no luck\n[all] 9,990 of 10,000 items · 10 failed\n")
	assert.Equal(t, 14, strings.Count(folded.String(), "\n"))
	showMap(New(terminal.NewWriter(&unfolded), true), 200, func() {})
	assert.Equal(t, 200*5+1, strings.Count(unfolded.String(), "] started"))
}

// BenchmarkLargeMap takes the tree through 100,000 events.
func BenchmarkLargeMap(b *testing.B) {
	for b.Loop() {
		showMap(startLive(terminal.NewWriter(new(strings.Builder))), 10_000, func() {})
	}
}
