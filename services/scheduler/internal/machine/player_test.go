package machine_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

var epoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

type player struct {
	t          *testing.T
	source     string
	definition *workflow.Workflow
	// edited is the source for the next fork, and runs counts the forks.
	edited  string
	runs    int
	limits  config.Limits
	state   *machine.State
	journal [][]byte
	now     time.Time
	// calls has every attempt that was ever pending, so that late results can be played.
	calls map[string]machine.Call
	// children has the child runs among them, and spent, files and finish are for the next result.
	children map[string]*machine.Child
	spent    *corev1.Usage
	files    []*corev1.File
	finish   modelv1.FinishReason
	// checkpoint is for the next result too.
	checkpoint *eventv1.SandboxCheckpoint
	pace       time.Duration
	// remarks have had no reply, and said counts all.
	remarks []*machine.Remark
	said    int64
	// stored has the conversations by key, from run to run.
	stored             map[string]machine.History
	quiet, showsScopes bool
	out                strings.Builder
}

func newPlayer(t *testing.T, source string) *player {
	limits := config.Default().Limits
	limits.StepOutput, limits.ToolResult, limits.Items = units.KiB, 150, 5
	definition, err := workflow.Parse(source, limits, nil)
	require.NoError(t, err)
	return &player{t: t, source: source, edited: source, runs: 1, definition: definition, limits: limits, now: epoch, children: map[string]*machine.Child{}, stored: map[string]machine.History{}}
}

// aside carries out a command that leaves the run as it is, and reports whether the verb was one.
func (p *player) aside(verb, first, rest string) bool {
	switch verb {
	case "pace":
		p.pace = p.duration(first)
	case "record":
		p.record()
	case "edit":
		p.edit(first + " " + rest)
	case "show":
		p.showRequest(p.call(first))
	case "payer":
		p.showPayer(first)
	case "spend":
		p.spent = &corev1.Usage{}
		_, err := fmt.Sscan(first+" "+rest, &p.spent.InputTokens, &p.spent.OutputTokens, &p.spent.CostUsd)
		require.NoError(p.t, err)
	case "attach":
		p.files = filesNamed(strings.Fields(first + " " + rest))
	case "scopes":
		p.showsScopes = true
	case "child":
		p.print(brief(p.children[first+"#1"].Started.GetSource().ProtoReflect()))
	case "lineage":
		p.print(p.call(first).Ticket.GetTool(), brief(p.call(first).Lineage.ProtoReflect()))
	case "leave":
		p.checkpoint = &eventv1.SandboxCheckpoint{Id: first, TakeTime: timestamppb.New(epoch.Add(p.duration(rest)))}
	case "chore":
		p.showChore(strings.TrimSpace(first + " " + rest))
	case "finish":
		p.finish = modelv1.FinishReason(modelv1.FinishReason_value["FINISH_REASON_"+first])
	case "limits":
		_, err := fmt.Sscanf(first+" "+rest, "%d %d %d", &p.limits.ToolResult, &p.limits.StepOutput, &p.limits.Depth)
		require.NoError(p.t, err)
	default:
		return false
	}
	return true
}

func (p *player) play(command string) {
	p.now = p.now.Add(p.pace)
	verb, rest, _ := strings.Cut(command, " ")
	first, rest, _ := strings.Cut(rest, " ")
	if p.aside(verb, first, rest) {
		return
	}
	switch verb {
	case "start":
		p.start(first, strings.Fields(rest))
	case "fork", "retry":
		if !p.fork(&machine.Fork{Retry: verb == "retry", Step: first}, rest) {
			return
		}
	case "wait":
		p.now = p.now.Add(p.duration(first))
	case "tell":
		p.tell(first, rest)
	case "recall", "release":
		p.commit(p.converse(verb == "recall"))
	case "assign", "signal", "approve", "reject", "revise", "steer", "cancel", "pause", "resume", "grant", "snapshot":
		events, err := p.input(verb, first, rest)
		if p.commit(events); err != nil {
			p.print("refused:", err.Error())
		}
	default:
		result := p.result(verb, rest)
		result.Ticket = p.call(first).Ticket
		result.Checkpoint, p.checkpoint = p.checkpoint, nil
		p.addSpent(&result, p.call(first))
		if result.Attachments, p.files = p.files, nil; result.Completion != nil {
			result.Completion.FinishReason, p.finish = p.finish, 0
		}
		p.commit(p.state.Record(result, p.now))
	}
	events, _ := p.state.Advance(p.now)
	p.commit(events)
	events, _ = p.state.Advance(p.now)
	require.Empty(p.t, events, "one Advance must do all that can be done")
	p.showReplies()
	p.showPending()
}

func (p *player) input(verb, first, rest string) ([]*eventv1.Event, error) {
	second, third, _ := strings.Cut(rest, " ")
	switch verb {
	case "assign":
		return p.state.Assign(p.call(first).Ticket, "w/1", p.now)
	case "signal":
		return p.state.Signal(&eventv1.SignalReceived{Event: first, Payload: &corev1.Json{Text: second}, IdempotencyKey: third}, p.now)
	case "approve", "reject", "revise":
		comment, data, _ := strings.Cut(third, "data=")
		return p.state.Decide(decisionOf(verb, p.approval(first), second, strings.TrimSpace(comment), data), p.now)
	case "steer":
		return p.state.Steer(strings.TrimPrefix(first, "-"), &eventv1.AgentSteered{Text: rest}, p.now)
	case "cancel":
		return p.state.Cancel(&eventv1.Cancellation{Force: first == "force"}, p.now), nil
	case "snapshot":
		reply := &brokerv1.TakeSnapshotResponse{Size: 7}
		if first == "fails" {
			reply.Error = fault.Workflow(fault.Failed, "%s", rest)
		}
		return p.state.Snapshotted(reply, p.now), nil
	case "grant":
		events, taken := p.state.Grant(p.ticket(first), p.now)
		if !taken {
			return events, errors.New("the slot is not wanted")
		}
		return events, nil
	default:
		return p.state.Hold(verb == "pause", "", p.now)
	}
}

func (p *player) start(input string, attachments []string) {
	p.state, p.journal, p.calls = machine.New(p.definition, p.limits), nil, map[string]machine.Call{}
	started := &eventv1.RunStarted{Input: &corev1.Json{Text: input}, Attachments: filesNamed(attachments)}
	p.commit(p.state.Start("acme", "run_1", started, p.now))
}

func (p *player) call(name string) machine.Call {
	if !strings.Contains(name, "#") {
		name += "#1"
	}
	require.Contains(p.t, slices.Collect(maps.Keys(p.calls)), name)
	return p.calls[name]
}

func (p *player) duration(text string) time.Duration {
	duration, err := time.ParseDuration(text)
	require.NoError(p.t, err)
	return duration
}

// commit prints and stores events, and checks the live state against a fold of all that is stored.
func (p *player) commit(events []*eventv1.Event) {
	for _, event := range events {
		data, err := proto.Marshal(event)
		require.NoError(p.t, err)
		p.journal = append(p.journal, data)
		if !p.quiet && !event.GetInherited() && (p.runs == 1 || event.GetRunStarted() == nil) {
			p.showEvent(event)
		}
	}

	folded := machine.New(p.definition, p.limits)
	for _, data := range p.journal {
		event := &eventv1.Event{}
		require.NoError(p.t, proto.Unmarshal(data, event))
		require.NoError(p.t, folded.Fold(event))
	}
	require.Empty(p.t, machine.Diff(p.state, folded))
}

func nameOf(call *eventv1.Call) string {
	return fmt.Sprintf("%s#%d", call.GetId(), call.GetAttempt())
}
