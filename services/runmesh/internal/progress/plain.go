package progress

import (
	"fmt"
	"strings"

	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// plain writes a line for each thing that happens, led by its step, and never takes one back. So
// it leaves a model's deltas out, and writes the answer once it is final.
type plain struct {
	out *terminal.Writer
	// commands holds the output in flight, by call. stepCalls holds the call of each `run` step.
	commands  map[string]*commandLines
	stepCalls map[string]string
}

func newPlain(out *terminal.Writer) *plain {
	return &plain{out: out, commands: map[string]*commandLines{}, stepCalls: map[string]string{}}
}

func (p *plain) Show(event *eventv1.Event) {
	p.showRun(event)
	p.showAgent(event)
	p.showCall(event)
}

func (p *plain) showRun(event *eventv1.Event) {
	step := event.GetStep()
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_RunStarted:
		p.out.Linef("run %s of %s started", terminal.Line(event.GetRunId()), terminal.Line(event.GetWorkflow()))
	case *eventv1.Event_RunCompleted:
		p.out.Linef("run completed in %s", terminal.Facts(took(payload.RunCompleted.GetDuration()), terminal.Usage(payload.RunCompleted.GetUsage())))
	case *eventv1.Event_RunFailed:
		p.out.Linef("run failed after %s", terminal.Facts(took(payload.RunFailed.GetDuration()), terminal.Usage(payload.RunFailed.GetUsage())))
	case *eventv1.Event_StepStarted:
		p.say(step, "started (%s)", payload.StepStarted.GetKind())
	case *eventv1.Event_StepCompleted:
		if call, ran := p.stepCalls[step]; ran {
			result, _ := asCommandResult(payload.StepCompleted.GetOutput())
			p.finish(call, result)
			delete(p.stepCalls, step)
		}
		p.say(step, "completed in %s", took(payload.StepCompleted.GetDuration()))
	case *eventv1.Event_StepFailed:
		p.finish(p.stepCalls[step], commandResult{})
		p.say(step, "failed after %s", took(payload.StepFailed.GetDuration()))
	}
}

func (p *plain) showAgent(event *eventv1.Event) {
	step := event.GetStep()
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_AgentSpawned:
		p.say(step, "agent %s on %s", payload.AgentSpawned.GetName(), payload.AgentSpawned.GetModel())
	case *eventv1.Event_AgentTurnStarted:
		p.say(step, "turn %d", payload.AgentTurnStarted.GetIndex()+1)
	case *eventv1.Event_AgentMessage:
		if text, ok := answer(event); ok {
			p.quote(step, ">", text)
		}
	case *eventv1.Event_AgentSettled:
		if reason := earlyStop(payload.AgentSettled); reason != "" {
			p.say(step, "%s", reason)
		}
	}
}

func (p *plain) showCall(event *eventv1.Event) {
	step, call := event.GetStep(), event.GetCall().GetId()
	switch payload := event.GetPayload().(type) {
	case *eventv1.Event_ToolStarted:
		label, code := toolInput(payload.ToolStarted)
		p.say(step, "%s %s", payload.ToolStarted.GetName(), label)
		p.quote(step, "$", code)
	case *eventv1.Event_SandboxCommandStarted:
		p.stepCalls[step] = call
		p.command(event)
	case *eventv1.Event_DeltaStdout:
		p.quote(step, "|", p.command(event).stdout.add(payload.DeltaStdout))
	case *eventv1.Event_DeltaStderr:
		p.quote(step, "!", p.command(event).stderr.add(payload.DeltaStderr))
	case *eventv1.Event_DeltaReset:
		delete(p.commands, call)
	case *eventv1.Event_ToolCompleted:
		tool := payload.ToolCompleted
		result := toolResult(tool)
		p.command(event)
		p.finish(call, result)
		p.say(step, "%s ended in %s", tool.GetName(), terminal.Facts(took(tool.GetDuration()), toolTrouble(tool, result)))
	case *eventv1.Event_ModelFailed, *eventv1.Event_ToolFailed, *eventv1.Event_SandboxCommandFailed:
		p.finish(call, commandResult{})
		// The last attempt at a model call or a command fails its step, which is the run's to tell.
		if tool := event.GetToolFailed(); tool != nil {
			p.say(step, "%s: %s", tool.GetName(), setback(event))
		} else if callFailure(event).GetRetryTime() != nil {
			p.say(step, "%s", setback(event))
		}
	}
}

func (p *plain) Connection(lost error) {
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
		p.commands[call] = &commandLines{step: event.GetStep()}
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

// lineBuffer cuts deltas into whole lines. It counts lines, not bytes, because a final result
// has U+FFFD in place of the bytes that were not UTF-8.
type lineBuffer struct {
	received int64
	lines    int
	partial  strings.Builder
}

// add returns the lines that a delta completes. After a gap it leaves all to the final result.
func (b *lineBuffer) add(delta *eventv1.OutputDelta) (complete string) {
	if delta.GetOffset() != b.received {
		return ""
	}
	b.received += int64(len(delta.GetData()))
	piece := string(delta.GetData())
	end := strings.LastIndexByte(piece, '\n') + 1
	if end > 0 {
		complete = b.partial.String() + piece[:end]
		b.lines += strings.Count(piece, "\n")
		b.partial.Reset()
	}
	b.partial.WriteString(piece[end:])
	return complete
}

// rest returns what the whole output has beyond the lines so far.
func (b *lineBuffer) rest(whole string) string {
	for range b.lines {
		_, whole, _ = strings.Cut(whole, "\n")
	}
	if whole == "" {
		return b.partial.String()
	}
	return whole
}
