// Package graph describes a workflow's steps, their order and their outputs, with no run.
package graph

import (
	"cmp"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// schemaRoom bounds the bytes of a graph's derived schemas. A small file can have a great many, since
// each step repeats its tool's and each container those of the steps inside it.
const schemaRoom = 2 << 20

// Of returns a definition's graph.
func Of(definition *workflow.Workflow) *workflowv1.Graph {
	b := &builder{definition: definition, room: schemaRoom}
	steps := b.list("", definition.Steps)
	output := anything
	if definition.Output == nil {
		output = b.fit(outputsByID(steps, stepOutput))
	}
	return &workflowv1.Graph{
		Name: definition.Name, Version: definition.Version, Steps: steps,
		OnComplete:   b.list("on_complete", definition.OnComplete),
		OnError:      b.list("on_error", definition.OnError),
		Finally:      b.list("finally", definition.Finally),
		InputSchema:  &corev1.Json{Text: cmp.Or(definition.InputSchema.Text(), anything)},
		OutputSchema: &corev1.Json{Text: cmp.Or(definition.OutputSchema.Text(), output)},
	}
}

type builder struct {
	definition *workflow.Workflow
	room       int
}

// fit returns a schema if there is room for it, and otherwise the one that allows any value.
func (b *builder) fit(schema string) string {
	if len(schema) > b.room {
		return anything
	}
	b.room -= len(schema)
	return schema
}

// list returns nil for no steps.
func (b *builder) list(prefix string, steps []*workflow.Step) *workflowv1.StepList {
	if len(steps) == 0 {
		return nil
	}
	list := &workflowv1.StepList{}
	for _, step := range steps {
		list.Nodes = append(list.Nodes, b.node(strings.TrimPrefix(prefix+"."+step.ID, "."), step))
		for _, needed := range step.Needs {
			list.Edges = append(list.Edges, &workflowv1.Edge{From: steps[needed].ID, To: step.ID})
		}
	}
	return list
}

func (b *builder) node(path string, step *workflow.Step) *workflowv1.Node {
	node := &workflowv1.Node{
		Id: step.ID, Path: path, Kind: step.Kind, Label: strings.TrimSpace(step.Label), Group: strings.TrimSpace(step.Group),
		Detail: detail(step.Action), Condition: step.If.Written(), Review: step.Review.Written(),
		ContinueOnError: step.ContinueOnError, Lists: b.lists(path, step.Action),
	}
	node.OutputSchema = &corev1.Json{Text: b.fit(cmp.Or(step.OutputSchema.Text(), b.outputOf(step.Action, node.GetLists())))}
	return node
}

func (b *builder) lists(path string, action workflow.Action) []*workflowv1.StepList {
	var lists []*workflowv1.StepList
	add := func(steps []*workflow.Step) { lists = append(lists, b.list(path, steps)) }
	switch action := action.(type) {
	case *workflow.Sequence:
		add(action.Steps)
	case *workflow.Parallel:
		add(action.Steps)
	case *workflow.Loop:
		add(action.Steps)
	case *workflow.Map:
		add(action.Steps)
	case *workflow.Branch:
		for i, c := range action.Cases {
			add(c.Steps)
			lists[i].When = c.When.Written()
		}
	}
	return lists
}

func detail(action workflow.Action) string {
	switch action := action.(type) {
	case *workflow.Invoke:
		return action.Tool.Name
	case *workflow.Delegate:
		return action.Agent.Written()
	case *workflow.Parallel:
		return string(action.Strategy)
	case *workflow.Map:
		return action.Items.Written()
	case *workflow.Loop:
		return loopEnd(action)
	case *workflow.Wait:
		return action.Event.Written()
	case *workflow.Sleep:
		return action.Duration.Written()
	case *workflow.Emit:
		return "custom." + action.Name
	default:
		return ""
	}
}

func loopEnd(loop *workflow.Loop) string {
	switch {
	case loop.While != nil:
		return "while " + loop.While.Written()
	case loop.Until != nil:
		return "until " + loop.Until.Written()
	default:
		return loop.Times.Written() + " times"
	}
}
