package roster

import (
	"fmt"
	"iter"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

const begin = `step_started {kind: "agent" input {text: '{"agent":"bot"}'}}`

func parse(t *testing.T, line string) *eventv1.Event {
	e := &eventv1.Event{}
	require.NoError(t, prototext.Unmarshal([]byte(line), e), line)
	return e
}

// runOf returns a run of count events, which are made as they are read.
func runOf(count int64, eventAt func(index int64) *eventv1.Event) Run {
	return Run{Now: time.Unix(60, 0), Events: func(afterSeq int64) iter.Seq2[*eventv1.Event, error] {
		return func(yield func(*eventv1.Event, error) bool) {
			for i := afterSeq; i < count; i++ {
				e := proto.CloneOf(eventAt(i))
				if e.Seq = new(i + 1); !yield(e, nil) {
					return
				}
			}
		}
	}}
}

// story returns a run whose events are all about the step a.
func story(t *testing.T, lines ...string) Run {
	return runOf(int64(len(lines)), func(i int64) *eventv1.Event { return parse(t, `step: "a" `+lines[i]) })
}

func TestTheStateAndTheCountsAfterEachEvent(t *testing.T) {
	var lines []string
	var latest *agentv1.Agent
	for _, step := range []struct{ event, want string }{
		{begin, "INITIALIZING 0 0 0"},
		{`agent_spawned {model: "m"}`, "READY 0 0 0"},
		{`call {id: "l"} tool_started {purpose: "list"}`, "INITIALIZING 0 0 0"},
		{`call {id: "l"} tool_completed {}`, "READY 0 0 0"},
		{`call {id: "m"} model_started {model: "prepared"}`, "RUNNING 1 0 0"},
		{`call {id: "m"} model_failed {deferred: true retry_time {}}`, "RUNNING 1 0 0"},
		{`call {id: "m"} model_started {model: "prepared"}`, "RUNNING 1 0 0"},
		{`call {id: "m"} model_failed {error {message: "busy"} retry_time {}}`, "RUNNING 1 0 1"},
		{`call {id: "m"} model_started {model: "prepared"}`, "RUNNING 1 0 1"},
		{`call {id: "m"} model_completed {}`, "READY 1 0 1"},
		{`call {id: "0"} approval_requested {kind: "tool"}`, "READY 1 0 1"},
		{`call {id: "1"} tool_started {name: "read_messages"}`, "READY 1 1 1"},
		{`call {id: "0"} tool_queued {}`, "RUNNING 1 2 1"},
		{`call {id: "0"} tool_started {}`, "RUNNING 1 2 1"},
		{`call {id: "0"} tool_failed {asking: true error {}}`, "RUNNING 1 2 2"},
		{`call {id: "0"} approval_requested {kind: "interrupted"}`, "READY 1 2 2"},
		{`call {id: "0"} tool_started {}`, "RUNNING 1 2 2"},
		{`call {id: "0"} tool_completed {name: "pay" outcome: OUTCOME_TOOL_ERROR result {text: "402"}}`, "READY 1 2 3"},
		{`call {id: "1"} tool_failed {outcome: OUTCOME_CANCELLED}`, "READY 1 2 3"},
		{`call {id: "s"} model_started {model: "cheap" summarizes: 2}`, "RUNNING 2 2 3"},
		{`time {seconds: 7} agent_settled {stop_reason: "cancelled"}`, "TERMINATED 2 2 3"},
	} {
		lines = append(lines, step.event)
		page, _, err := story(t, lines...).List(0, 10)
		require.NoError(t, err)
		latest = page[0]
		state, health := strings.TrimPrefix(latest.GetState().String(), "AGENT_STATE_"), latest.GetHealth()
		assert.Equal(t, step.want, fmt.Sprint(state, " ", health.GetModelCalls(), health.GetToolCalls(), health.GetErrors()), step.event)
	}
	assert.Equal(t, "prepared", latest.GetModel())
	assert.Equal(t, "the tool pay failed: 402", latest.GetHealth().GetLastError().GetMessage())
	assert.Equal(t, 7*time.Second, latest.GetHealth().GetUptime().AsDuration())
}

func TestATranscriptKeepsWhatWasCompactedAndLeavesOutErrands(t *testing.T) {
	_, page, err := story(t, begin,
		`agent_message {message {parts {text: "early"}}}`,
		`call {id: "h"} tool_started {purpose: "before_tool"}`, `call {id: "h"} tool_completed {}`,
		`call {id: "0"} tool_hooked {action: "deny"}`,
		`call {id: "0"} tool_started {name: "pay"}`, `call {id: "0"} tool_failed {outcome: OUTCOME_DENIED}`,
		`agent: "a/aide[0]" agent_message {}`,
		`agent_compacted {strategy: "sliding"}`,
	).Get(Query{ID: "a", Size: 10})
	require.NoError(t, err)
	require.Len(t, page.Entries, 4)
	assert.Equal(t, "early", page.Entries[0].GetMessage().GetParts()[0].GetText())
	assert.Equal(t, "deny", page.Entries[1].GetHook().GetAction())
	assert.Equal(t, eventv1.Outcome_OUTCOME_DENIED, page.Entries[2].GetToolUse().GetOutcome())
	assert.Equal(t, "sliding", page.Entries[3].GetCompaction().GetStrategy())
}

func TestAPageOfAgentsWithLongErrorsIsShorter(t *testing.T) {
	life := []*eventv1.Event{parse(t, begin), parse(t, `agent_settled {error {message: "`+strings.Repeat("x", 4<<10)+`"}}`), parse(t, `step_failed {}`)}
	run, seen := runOf(3000, func(i int64) *eventv1.Event { return life[i%3] }), 0
	for after := int64(0); seen == 0 || after > 0; {
		page, next, err := run.List(after, 1000)
		require.NoError(t, err)
		assert.Less(t, proto.Size(&agentv1.ListAgentsResponse{Agents: page}), 2<<20)
		seen, after = seen+len(page), next
	}
	assert.Equal(t, 1000, seen)
}

func TestAPageOfAVastRunKeepsOnlyItsOwnAgents(t *testing.T) {
	const agents = 100_000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	// All begin before any ends, so the first page has to read past every one.
	started, completed := parse(t, begin), parse(t, `step_completed {}`)
	before, grown, read := heap(), int64(0), int64(0)
	page, next, err := runOf(2*agents, func(i int64) *eventv1.Event {
		e := started
		if read = i + 1; i >= agents {
			e = completed
		}
		if i == agents {
			grown = heap() - before
		}
		e.Step = fmt.Sprintf("each[%d].a", i%agents)
		return e
	}).List(0, 100)
	require.NoError(t, err)
	assert.Len(t, page, 100)
	assert.EqualValues(t, 100, next)
	assert.EqualValues(t, agents+100, read)
	assert.Less(t, grown, int64(1<<20))
}
