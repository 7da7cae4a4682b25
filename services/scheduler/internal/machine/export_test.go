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
		}, cmp.Comparer(func(a, b any) bool { return a == b })),
	)
}
