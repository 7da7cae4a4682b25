package machine

import (
	"reflect"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// Diff compares every field of two states of one definition, but for what they have cached.
func Diff(a, b *State) string {
	definitions := reflect.TypeFor[workflow.Workflow]().PkgPath()
	return cmp.Diff(a, b,
		protocmp.Transform(),
		cmp.Exporter(func(reflect.Type) bool { return true }),
		cmp.Comparer(func(a, b lazyValue) bool { return a.json == b.json }),
		cmp.FilterPath(func(path cmp.Path) bool {
			t := path.Last().Type()
			return t != nil && t.Kind() == reflect.Pointer && t.Elem().PkgPath() == definitions
		}, cmp.Comparer(sameDefinition)),
	)
}

// sameDefinition allows for the tools of MCP servers, which each fold makes anew.
func sameDefinition(a, b any) bool {
	x, _ := a.(*workflow.Tool)
	y, _ := b.(*workflow.Tool)
	return a == b || x != nil && y != nil && x.Server != nil && x.Server == y.Server && x.Name == y.Name
}
