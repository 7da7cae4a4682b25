package client

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// eventJSON returns an event on one line as the REST API gives it: protobuf JSON with the fields that
// have default values, and with the user's own text in place of each Json.
func eventJSON(event *eventv1.Event) ([]byte, error) {
	marked, values := markValues(event)
	data, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(marked)
	if err != nil {
		return nil, err
	}
	// protojson varies its spacing from build to build.
	if data, err = compact(data); err != nil {
		return nil, err
	}
	return compact([]byte(values.Replace(string(data))))
}

// markValues returns a copy of an event with a mark for each of the user's values, and what puts them
// back into its JSON. The marks are random, so that no text in the event can pose as one.
func markValues(event *eventv1.Event) (*eventv1.Event, *strings.Replacer) {
	var pairs []string
	marked := proto.CloneOf(event)
	// Range fails only if its function does.
	_ = protorange.Range(marked.ProtoReflect(), func(path protopath.Values) error {
		if message, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			if value, ok := message.Interface().(*corev1.Json); ok {
				mark := rand.Text()
				pairs = append(pairs, `{"text":"`+mark+`"}`, cmp.Or(value.GetText(), "null"))
				value.Text = mark
			}
		}
		return nil
	})
	return marked, strings.NewReplacer(pairs...)
}

func compact(data []byte) ([]byte, error) {
	var out bytes.Buffer
	err := json.Compact(&out, data)
	return out.Bytes(), err
}
