package progress

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// plain writes a line for each thing that happens, led by its step or its sub-agent, and never takes
// one back. So it leaves a model's deltas out, and writes the answer once it is final.
type plain struct {
	out      *terminal.Writer
	unfolded bool

	mu   sync.Mutex
	fans fans
	// commands holds the output in flight, by call. stepCalls holds the call of each `run` step.
	commands  map[string]*commandLines
	stepCalls map[string]string
	// calls has the errands in flight, and the calls that have asked a person.
	calls    map[string]plainCall
	narrator narrator
}

// countInterval is how often a folded map or loop says how far it has got.
const countInterval = 5 * time.Second

func newPlain(out *terminal.Writer, unfolded bool) *plain {
	return &plain{
		out: out, unfolded: unfolded, fans: fans{}, narrator: narrator{},
		commands: map[string]*commandLines{}, stepCalls: map[string]string{}, calls: map[string]plainCall{},
	}
}

func (p *plain) Show(event *eventv1.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if event.GetInherited() {
		p.inherit(event)
		return
	}
	if ending := p.fans[event.GetStep()]; ending != nil && endsStep(event) {
		p.tellCount(event.GetStep(), ending)
	}
	p.fans.apply(event)
	around, path := p.fans.foldedAround(event.GetStep())
	if around == nil || p.unfolded {
		p.showRun(event)
		p.showStep(event)
		p.showAgent(event)
		p.showCall(event)
		return
	}
	if event.GetStepFailed() != nil && stepTrouble(event) != "" || event.GetStepRetrying() != nil || event.GetLogWritten() != nil || event.GetApprovalResolved() != nil {
		p.showStep(event)
	} else if event.GetAgentSteered() != nil {
		p.showAgent(event)
	}
	if at := event.GetTime().AsTime(); event.GetStepStarted() != nil && at.Sub(around.toldTime) >= countInterval {
		around.toldTime = at
		p.say(path, "%s", around)
	}
}

func (p *plain) tellCount(path string, f *fan) {
	if around, _ := p.fans.foldedAround(path); around == nil || p.unfolded {
		p.say(path, "%s", f)
	}
}

func (p *plain) showRun(event *eventv1.Event) {
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_RunStarted:
		p.out.Linef("run %s of %s started", terminal.Line(event.GetRunId()), terminal.Line(event.GetWorkflow()))
		if origin := Origin(payload.RunStarted.GetSource()); origin != "" {
			p.out.Linef("run is %s", origin)
		}
	case *eventv1.Event_RunCompleted:
		p.out.Linef("run completed in %s", totals(payload.RunCompleted))
	case *eventv1.Event_RunFailed:
		p.out.Linef("run failed after %s", totals(payload.RunFailed))
	case *eventv1.Event_RunCancelled:
		p.out.Linef("run cancelled after %s", totals(payload.RunCancelled))
	case *eventv1.Event_RunResumed:
		p.out.Linef("run resumed")
	case *eventv1.Event_SignalReceived:
		p.out.Linef("run got the event %s", terminal.Line(payload.SignalReceived.GetEvent()))
	default:
		if words := standing(event); words != "" {
			p.out.Linef("run is %s", words)
		}
	}
}

func (p *plain) showStep(event *eventv1.Event) {
	step := event.GetStep()
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_StepStarted:
		detail, _ := stepDetail(payload.StepStarted)
		p.say(step, "started (%s)", detail)
	case *eventv1.Event_StepCompleted:
		result := commandResult{}
		if _, ran := p.stepCalls[step]; ran {
			result, _ = asCommandResult(payload.StepCompleted.GetOutput())
		}
		p.finishStep(step, result)
		p.say(step, "completed in %s", totals(payload.StepCompleted))
	case *eventv1.Event_StepFailed:
		p.finishStep(step, commandResult{})
		p.say(step, "failed after %s", terminal.Facts(totals(payload.StepFailed), stepTrouble(event)))
	case *eventv1.Event_StepRetrying:
		p.finishStep(step, commandResult{})
		p.say(step, "%s", retrying(event))
	case *eventv1.Event_StepCancelled:
		p.finishStep(step, commandResult{})
		p.say(step, "cancelled after %s", totals(payload.StepCancelled))
	case *eventv1.Event_StepSkipped:
		p.say(step, "skipped")
	case *eventv1.Event_ApprovalResolved:
		p.say(speaker(event), "%s", terminal.Facts(p.calls[event.GetCall().GetId()].name, Decision(payload.ApprovalResolved)))
	case *eventv1.Event_LogWritten:
		p.quote(step, terminal.Line(payload.LogWritten.GetLevel())+":", payload.LogWritten.GetText())
	case *eventv1.Event_Custom:
		p.say(step, "emitted %s", payload.Custom.GetName())
	}
}

func (p *plain) finishStep(step string, result commandResult) {
	p.finish(p.stepCalls[step], result)
	delete(p.stepCalls, step)
}

func (p *plain) Aside(use func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	use()
}

func (p *plain) Connection(lost error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if lost == nil {
		p.out.Linef("reconnected")
		return
	}
	p.out.Linef("lost the server, reconnecting: %s", terminal.Line(status.Convert(lost).Message()))
}

func (p *plain) Close() {
	for call := range p.commands {
		p.finish(call, commandResult{})
	}
}

func (p *plain) say(step, format string, args ...any) {
	p.out.Linef("%s", terminal.Line("["+step+"] "+fmt.Sprintf(format, args...)))
}

func (p *plain) quote(step, mark, text string) {
	var block strings.Builder
	prefix := "[" + terminal.Line(step) + "] " + mark + " "
	for _, line := range terminal.Lines(text) {
		block.WriteString(strings.TrimRight(prefix+line, " ") + "\n")
	}
	_, _ = p.out.Write([]byte(block.String()))
}

func (p *plain) command(event *eventv1.Event) *commandLines {
	call := event.GetCall().GetId()
	if p.commands[call] == nil {
		p.commands[call] = &commandLines{step: speaker(event)}
	}
	return p.commands[call]
}

// finish writes the part of a command's output that no delta has.
func (p *plain) finish(call string, result commandResult) {
	if command := p.commands[call]; command != nil {
		p.quote(command.step, "|", command.stdout.rest(result.Stdout))
		p.quote(command.step, "!", command.stderr.rest(result.Stderr))
		delete(p.commands, call)
	}
}

type commandLines struct {
	step           string
	stdout, stderr lineBuffer
}
