package machine

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// taskStep is a step that a program carries out itself, and tells the end of.
type taskStep struct {
	plainStep
}

func (taskStep) advance(*transition) {}

// programLine has one field beside Ask.
type programLine struct {
	Ask json.RawMessage `json:"ask,omitempty"`
	// Step asks for a step, and Done tells how a task ended. The reply to either is how that step stands.
	Step json.RawMessage `json:"step,omitempty"`
	Done *taskEnd        `json:"done,omitempty"`
	// Watch has its reply once that attempt is over, which is how a program learns of a time-out.
	Watch *taskAttempt `json:"watch,omitempty"`
	// Idle has the names of the steps that the program only waits for. It has no reply.
	Idle []string `json:"idle,omitzero"`
}

func (l *programLine) saysOneThing() bool {
	said := []bool{l.Step != nil, l.Done != nil, l.Watch != nil, l.Idle != nil}
	return len(slices.DeleteFunc(said, func(is bool) bool { return !is })) == 1
}

type taskAttempt struct {
	ID string `json:"id"`
	// Attempt is 0 for whichever is under way.
	Attempt int32 `json:"attempt,omitempty"`
}

// underWay takes the task if it is open, and otherwise nil.
func (a *taskAttempt) underWay(task *step) bool {
	return task != nil && task.kind != nil && cmp.Or(a.Attempt, task.attempt) == task.attempt
}

type taskEnd struct {
	taskAttempt
	Output json.RawMessage `json:"output,omitempty"`
	Error  *string         `json:"error,omitempty"`
}

// tasks returns those that the program is to be carrying out.
func (c *codeStep) tasks() (tasks []*step) {
	for _, st := range c.steps.open {
		if _, ok := st.kind.(taskStep); ok {
			tasks = append(tasks, st)
		}
	}
	return tasks
}

func (c *codeStep) hear(t *transition, program *call, remark *Remark) {
	line, err := decodeExactly[programLine](remark.GetLine())
	switch remark.ask = line.Ask; {
	case err != nil || !line.saysOneThing():
		remark.refusal = fault.Workflow(fault.InvalidInput, "expected a line with one of `step`, `done`, `watch` and `idle`, found %.200s", remark.GetLine())
	case line.Idle != nil:
		c.rest(t, program, line.Idle)
	case line.Step != nil:
		remark.about, remark.refusal = c.declare(t, string(line.Step))
	case line.Watch != nil:
		remark.watched = line.Watch
		remark.about, remark.refusal = c.taskID(line.Watch.ID)
	default:
		remark.about, remark.refusal = c.taskID(line.Done.ID)
		if st := t.open[c.path+"."+remark.about]; line.Done.underWay(st) {
			t.recordCheckpoint(program, remark.GetCheckpoint())
			t.endTask(st, line.Done)
		}
	}
}

func (c *codeStep) taskID(name string) (string, *corev1.Error) {
	id := workflow.DeclaredID(name)
	if c.kinds[id] != "task" {
		return "", fault.Workflow(fault.InvalidInput, "the program has no task %.200q", name)
	}
	return id, nil
}

// declare returns the id of a step, which it adds unless the program has asked for that id before.
func (c *codeStep) declare(t *transition, text string) (string, *corev1.Error) {
	text, err := jsontext.Compact(text)
	var definition *workflow.Step
	if err == nil {
		definition, err = t.definition.Declare(text, t.limits)
	}
	if err != nil {
		return "", fault.Workflow(fault.InvalidInput, "%v", err)
	}
	switch known := c.kinds[definition.ID]; {
	case known == definition.Kind:
	case known != "":
		return "", fault.Workflow(fault.InvalidInput, "the name %s is that of a `%s` step; give this one another", definition.ID, known)
	case len(c.kinds) >= t.limits.Items:
		return "", fault.Workflow(fault.TooLarge, "%v", t.limits.CheckItems("the count of a program's steps", len(c.kinds)+1))
	default:
		t.emit(&eventv1.Event{
			Step: c.steps.pathOf(definition), Payload: &eventv1.Event_StepDeclared{StepDeclared: &eventv1.StepDeclared{Definition: &corev1.Json{Text: text}}},
		})
	}
	return definition.ID, nil
}

func (t *transition) endTask(st *step, end *taskEnd) {
	output, err := jsontext.Compact(cmp.Or(string(end.Output), jsontext.Null))
	switch {
	case end.Error != nil:
		t.failStep(st, fault.Workflow(fault.Failed, "%s", *end.Error))
	case err != nil:
		t.failStep(st, fault.Workflow(fault.TooLarge, "the step's output: %v", err))
	default:
		t.completeStep(st, output)
	}
}

func (c *codeStep) reply(s *State, remark *Remark) (string, bool) {
	say := func(key, value string) (string, bool) {
		return jsontext.Object(member("ask", cmp.Or(string(remark.ask), jsontext.Null)), member(key, value)), true
	}
	path := c.path + "." + remark.about
	switch open, ended := s.open[path], c.steps.ended[remark.about]; {
	case remark.refusal != nil:
		return say("error", errorJSON(c.own(remark.refusal)))
	case remark.watched != nil && remark.watched.underWay(open):
		return "", false
	case remark.watched != nil:
		return say("over", "true")
	case ended != nil && ended.err != nil:
		return say("error", errorJSON(ended.err))
	case ended != nil:
		return say("output", ended.output.json)
	case open != nil && open.kind != nil && open.definition.Kind == "task" && !s.paused:
		key := digest(cmp.Or(s.keyRun, s.id), path, c.nearestReview().seq)
		return say("run", jsontext.Object(member("attempt", jsontext.Of(open.attempt)), member("key", jsontext.Of(hex.EncodeToString(key[:16])))))
	default:
		return "", false
	}
}

// interruptTasks returns what becomes of a program that was cut off, given what would of a command. Only its tasks can have
// had effects, so it fails those that are not to be repeated, and has a person asked if any of the others calls for that.
func (c *codeStep) interruptTasks(t *transition, usual workflow.Interrupt, cause *corev1.Error) workflow.Interrupt {
	policy := workflow.Repeat
	for _, task := range c.tasks() {
		switch cmp.Or(task.definition.OnInterrupt, usual) {
		case workflow.Fail:
			t.failStep(task, cause)
		case workflow.Ask:
			policy = workflow.Ask
		}
	}
	return policy
}

// describeTasks names the first few, for a person who is asked whether to repeat them.
func (c *codeStep) describeTasks() string {
	const mostNamed = 10
	var ids []string
	for _, task := range c.tasks() {
		ids = append(ids, task.definition.ID)
	}
	if len(ids) > mostNamed {
		ids = append(ids[:mostNamed], "…")
	}
	return "the program's work on " + strings.Join(ids, ", ")
}

// programLineIn takes an event of the program's step with an id.
func programLineIn(e *eventv1.Event, id string) string {
	switch err := cmp.Or(e.GetStepFailed().GetError(), e.GetStepRetrying().GetError()); {
	case e.GetStepDeclared() != nil:
		return jsontext.Of(programLine{Step: json.RawMessage(e.GetStepDeclared().GetDefinition().GetText())})
	case e.GetStepCompleted() != nil:
		return jsontext.Of(programLine{Done: &taskEnd{taskAttempt: taskAttempt{ID: id}, Output: json.RawMessage(e.GetStepCompleted().GetOutput().GetText())}})
	case err != nil:
		return jsontext.Of(programLine{Done: &taskEnd{taskAttempt: taskAttempt{ID: id}, Error: new(err.GetMessage())}})
	default:
		return ""
	}
}
