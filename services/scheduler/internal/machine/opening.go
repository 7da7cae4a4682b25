package machine

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// spawn starts a step's own agent, or has it go on after a review.
func (a *agent) spawn(t *transition) *corev1.Error {
	spawned := &eventv1.AgentSpawned{Reason: "step"}
	if err := a.admit(t, spawned); err != nil {
		return err
	}
	if a.turn != nil {
		spawned.Reason = "revision"
		a.open(t, spawned, "", textMessage(modelv1.Role_ROLE_USER, a.step.review.feedback()))
		a.startTurn(t, &eventv1.AgentTurn{Reason: forRevision})
		return nil
	}
	variables := a.step.variables()
	files, err := t.attachmentsFor(a.step.delegate.Attachments, variables)
	if err != nil {
		return t.expressionError(fmt.Errorf("attachments: %w", err))
	}
	if spawned.Attachments = files; a.resumes(t.State) {
		a.resume(t, spawned)
		return nil
	}
	system, err := a.system(t.State, a.definition, a.name, files)
	if err != nil {
		return t.expressionError(fmt.Errorf("system: %w", err))
	}
	amended := t.amendment.of(a)
	if amended.system != nil {
		system = withNotices(*amended.system, a.definition, files)
	}
	messages, err := a.task(variables, amended.prompt)
	if err != nil {
		return t.expressionError(err)
	}
	// The step is being done afresh, for a reviewer of its own or of a step around it.
	task := messages[len(messages)-1]
	if feedback := paragraphs(a.step.nearestReview().feedback(), amended.feedback); feedback != "" {
		task.Parts[0] = textPart(task.GetParts()[0].GetText() + "\n\n" + feedback)
	}
	show(task, files)
	a.open(t, spawned, system, messages...)
	a.startTurn(t, &eventv1.AgentTurn{})
	return nil
}

// open emits agent.spawned and the first messages, of which the last is the task.
func (a *agent) open(t *transition, spawned *eventv1.AgentSpawned, system string, messages ...*modelv1.Message) {
	messages = withSystem(system, messages)
	spawned.TaskSeq = t.seq + 1 + int64(len(messages))
	a.introduce(t, spawned, messages)
}

func (a *agent) introduce(t *transition, spawned *eventv1.AgentSpawned, messages []*modelv1.Message) {
	spawned.Name, spawned.Model = a.name, cmp.Or(t.started.GetModel(), a.definition.Model)
	e := a.event()
	e.Payload = &eventv1.Event_AgentSpawned{AgentSpawned: spawned}
	t.emit(e)
	for _, message := range messages {
		a.say(t, message)
	}
}

// system returns the system prompt of the agent, or of a sub-agent of it.
func (a *agent) system(s *State, definition *workflow.Agent, name string, files []*corev1.File) (string, error) {
	var own string
	var err error
	if loan := s.loan(name); loan != nil && definition == s.definition.Agent(name) {
		own = loan.GetSystem()
	} else if own, err = definition.System.Text(a.step.variables()); err != nil {
		return "", err
	}
	return withNotices(own, definition, files), nil
}

// withNotices adds to an author's system prompt what the agent's other keys need the model to know.
func withNotices(system string, definition *workflow.Agent, files []*corev1.File) string {
	if runtime := definition.Runtime; runtime != nil && runtime.Analyzes {
		system = paragraphs(runtime.Instructions, system, "Change no file: your changes would be thrown away, and only your answer counts.")
	} else if runtime != nil {
		system = paragraphs(runtime.Instructions, system)
	}
	return paragraphs(system, filesNotice(files), iterationNotice(definition), outputNotice(definition))
}

func paragraphs(texts ...string) string {
	var kept []string
	for _, text := range texts {
		if text != "" {
			kept = append(kept, text)
		}
	}
	return strings.Join(kept, "\n\n")
}

// task evaluates the step's `prompt` or its `messages`, unless a fork has replaced them.
func (a *agent) task(variables expr.Variables, replacement *string) ([]*modelv1.Message, error) {
	if replacement != nil {
		return []*modelv1.Message{textMessage(modelv1.Role_ROLE_USER, *replacement)}, nil
	}
	if a.step.delegate.Messages == nil {
		prompt, err := a.step.delegate.Prompt.Text(variables)
		if err != nil {
			return nil, fmt.Errorf("prompt: %w", err)
		}
		return []*modelv1.Message{textMessage(modelv1.Role_ROLE_USER, prompt)}, nil
	}
	list, err := a.step.delegate.Messages.JSON(variables)
	var written []writtenMessage
	if err == nil {
		written, err = readMessages(list, nil)
	}
	if err == nil && written[len(written)-1].Role != "user" {
		err = errors.New("the last one must be the user's")
	}
	if err != nil {
		return nil, fmt.Errorf("messages: %w", err)
	}
	messages := make([]*modelv1.Message, len(written))
	for i, message := range written {
		messages[i] = message.proto()
	}
	return messages, nil
}
