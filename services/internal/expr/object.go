package expr

import (
	"reflect"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/runmesh/runmesh/internal/jsontext"
)

// Members supplies an object's content on demand.
type Members interface {
	// Keys returns the keys in order.
	Keys() []string
	// Find returns a key's value.
	Find(key string) (Value, bool)
}

// Object returns a value that looks its keys up in members.
func Object(members Members) Value {
	return &object{members: members}
}

// object is a CEL map whose keys keep their order, so that a macro over it gives the same result
// every time.
type object struct {
	text    string
	members Members
}

func (o *object) content() Members {
	if o.members == nil {
		o.members = split(o.text)
	}
	return o.members
}

func (o *object) Find(key Value) (Value, bool) {
	name, ok := key.(types.String)
	if !ok {
		return nil, false
	}
	return o.content().Find(string(name))
}

func (o *object) Get(key Value) Value {
	if value, found := o.Find(key); found {
		return value
	}
	return types.NewErr("no such key: %v", key)
}

func (o *object) Contains(key Value) Value {
	_, found := o.Find(key)
	return types.Bool(found)
}

func (o *object) Iterator() traits.Iterator {
	return types.NewStringList(types.DefaultTypeAdapter, o.content().Keys()).Iterator()
}

func (o *object) Size() Value    { return types.Int(len(o.content().Keys())) }
func (o *object) Type() ref.Type { return types.MapType }
func (o *object) Value() any     { return o.plain().Value() }

func (o *object) Equal(other Value) Value {
	if m, ok := other.(traits.Mapper); !ok || m.Size() != o.Size() {
		return types.False
	}
	return o.plain().Equal(other)
}

func (o *object) ConvertToType(to ref.Type) Value {
	if to == types.MapType {
		return o
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, nil).ConvertToType(to)
}

func (o *object) ConvertToNative(to reflect.Type) (any, error) { return o.plain().ConvertToNative(to) }

func (o *object) plain() traits.Mapper {
	entries := map[Value]Value{}
	for _, key := range o.content().Keys() {
		entries[types.String(key)], _ = o.content().Find(key)
	}
	return types.NewRefValMap(types.DefaultTypeAdapter, entries)
}

// jsonMembers holds a JSON object's members, each decoded when it is first read.
type jsonMembers struct {
	keys   []string
	texts  map[string]string
	values map[string]Value
}

func split(text string) *jsonMembers {
	members, _ := jsontext.Members(text)
	m := &jsonMembers{texts: make(map[string]string, len(members)), values: map[string]Value{}}
	for _, member := range members {
		if _, repeated := m.texts[member.Key]; !repeated {
			m.keys = append(m.keys, member.Key)
		}
		m.texts[member.Key] = member.Value
	}
	return m
}

func (m *jsonMembers) Keys() []string { return m.keys }

func (m *jsonMembers) Find(key string) (Value, bool) {
	text, found := m.texts[key]
	if found && m.values[key] == nil {
		m.values[key] = FromJSON(text)
	}
	return m.values[key], found
}
