package progress

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// forkedAtATurn is a fork of a fork, whose source was paused.
const forkedAtATurn = `
run_id: "run_3" workflow: "report" run_started {source {run_id: "run_2" step: "ask"}}
inherited: true step: "fetch" step_started {kind: "run"}
inherited: true step: "fetch" call {id: "c" attempt: 1} sandbox_command_started {}
inherited: true step: "fetch" step_completed {output {text: '{"stdout":"old output","exit_code":0}'}}
inherited: true run_forked {source {run_id: "run_1" step: "ok"}}
inherited: true step: "ok" step_started {kind: "approval"}
inherited: true step: "ok" approval_requested {id: "a" kind: "step"}
inherited: true step: "ok" approval_resolved {id: "a" decision: DECISION_APPROVED comment: "old comment"}
inherited: true step: "ok" step_completed {}
inherited: true step: "ask" step_started {kind: "agent"}
inherited: true step: "ask" agent: "ask" agent_spawned {name: "helper" model: "m/x"}
inherited: true step: "ask" agent: "ask" agent_turn_started {}
inherited: true step: "ask" agent: "ask" call {id: "m" attempt: 1} model_completed {usage {input_tokens: 1200 output_tokens: 30}}
inherited: true step: "ask" agent: "ask" agent_message {message {role: ROLE_ASSISTANT parts {text: "old answer"}}}
inherited: true step: "ask" agent: "ask" agent_turn_ended {}
inherited: true step: "ask" agent: "ask" agent_turn_started {index: 1}
inherited: true run_paused {}
run_forked {source {run_id: "run_2" step: "ask"}}
step: "ask" agent: "ask" agent_spawned {name: "helper" model: "m/y" reason: "fork"}
step: "ask" agent: "ask" call {id: "n" attempt: 1} model_completed {usage {input_tokens: 10 output_tokens: 2}}
step: "ask" agent: "ask" agent_message {message {role: ROLE_ASSISTANT parts {text: "New answer."}}}
step: "ask" agent: "ask" agent_turn_ended {index: 1}
step: "ask" step_completed {duration {seconds: 5}}
run_completed {duration {seconds: 6}}
`

func TestAForkShowsWhatItKeepsAndNarratesOnlyItsOwn(t *testing.T) {
	frames := play(t, forkedAtATurn, 61, 40)
	assert.Equal(t, `report  run_3
a fork of run_2 at ask

✓ fetch  run                                            kept
✓ ok  approval                                          kept
✓ ask  helper on m/y              10 tokens in, 2 out · 5.0s
  ├ turn 1                                              kept
  └ turn 2                        10 tokens in, 2 out · 4.0s
    New answer.

✓ completed                       10 tokens in, 2 out · 6.0s
`, frames[len(frames)-1])
	for _, frame := range frames {
		assert.NotRegexp(t, `old |waiting|paused`, frame)
	}

	assert.Equal(t, `run run_3 of report started
run is a fork of run_2 at ask
[fetch] kept
[ok] kept
[ask] agent helper on m/y
[ask] > New answer.
[ask] completed in 5.0s
run completed in 6.0s
`, piped(t, forkedAtATurn))
}

func TestARetryCountsAnItemThatFailedOnceAsDone(t *testing.T) {
	const retried = `
run_id: "run_2" workflow: "w" run_started {source {run_id: "run_1" retry: true}}
inherited: true step: "each" step_started {kind: "map" attempt: 1 input {text: "[1,2]"}}
inherited: true step: "each[0].a" step_started {kind: "set" attempt: 1}
inherited: true step: "each[0].a" step_completed {}
inherited: true step: "each[1].a" step_started {kind: "set" attempt: 1}
inherited: true step: "each[1].a" step_failed {error {step: "each[1].a" message: "old trouble"}}
run_forked {source {run_id: "run_1" retry: true}}
step: "each[1].a" step_started {kind: "set" attempt: 1}
step: "each[1].a" step_completed {}
step: "each" step_completed {}
run_completed {}
`
	frames := play(t, retried, 61, 40)
	assert.NotContains(t, frames[len(frames)-1], "✗")
	for _, shown := range []string{frames[len(frames)-1], piped(t, retried)} {
		assert.Regexp(t, `(?s)a retry of run_1\n.*\[0\]\.a.* kept\n`, shown)
		assert.Contains(t, shown, "2 of 2 items")
		assert.NotRegexp(t, `old trouble|1 failed`, shown)
	}
}
