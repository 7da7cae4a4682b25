package workflow_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func TestNoValueOfTheWrongKindUpsetsTheParser(t *testing.T) {
	root := yamldoc.Parse(read(t, "testdata/everything.yaml"), yamldoc.Limits{Depth: 32, Expanded: limits.WorkflowExpanded}, &yamldoc.Problems{})
	odd := []yamldoc.Node{
		{Kind: yamldoc.Null}, {Kind: yamldoc.Map}, {Kind: yamldoc.String}, {Kind: yamldoc.List, Items: []*yamldoc.Node{{Kind: yamldoc.Null}}},
	}
	// Each part is parsed without the others, which keeps this quick.
	var visit func(node, part *yamldoc.Node)
	visit = func(node, part *yamldoc.Node) {
		original := *node
		for _, *node = range odd {
			source := part.JSON()
			assert.NotPanics(t, func() { _, _ = workflow.Parse(source, limits, nil) }, source)
		}
		*node = original
		for _, item := range node.Items {
			visit(item, part)
		}
		for _, field := range node.Fields {
			visit(field.Value, part)
		}
	}
	alone := func(key, value *yamldoc.Node) {
		visit(value, &yamldoc.Node{Kind: yamldoc.Map, Fields: []yamldoc.Field{{Key: key, Value: value}}})
	}
	for _, field := range root.Fields {
		if field.Value.Kind != yamldoc.List {
			alone(field.Key, field.Value)
		}
		for _, item := range field.Value.Items {
			alone(field.Key, &yamldoc.Node{Kind: yamldoc.List, Items: []*yamldoc.Node{item}})
		}
	}
}
