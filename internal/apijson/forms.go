package apijson

import (
	"encoding/json"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
)

const durationName protoreflect.FullName = "google.protobuf.Duration"

// misspelt says how to write a value that is in another form than its field's, such as a workflow
// file's, or returns "". protojson refuses those too, but does not give the right form.
func misspelt(field protoreflect.FieldDescriptor, text string) (advice string) {
	switch field.Kind() {
	case protoreflect.EnumKind:
		if name, quoted := unquote(text); quoted && field.Enum().Values().ByName(protoreflect.Name(name)) == nil {
			return "use one of " + valueNames(field.Enum())
		}
	case protoreflect.Int32Kind, protoreflect.Int64Kind, protoreflect.Uint32Kind, protoreflect.Uint64Kind:
		if number, quoted := unquote(text); quoted {
			if _, err := strconv.ParseFloat(number, 64); err != nil {
				return "write a whole number with no unit, and a size in bytes"
			}
		}
	case protoreflect.MessageKind:
		if field.Message().FullName() == durationName && protojson.Unmarshal([]byte(text), &durationpb.Duration{}) != nil {
			return `write a duration in seconds, like "7200s" or "0.5s"`
		}
	default:
	}
	return ""
}

func unquote(text string) (content string, quoted bool) {
	quoted = json.Unmarshal([]byte(text), &content) == nil
	return content, quoted
}

// valueNames leaves out the first value, which stands for none.
func valueNames(enum protoreflect.EnumDescriptor) string {
	var names []string
	for i := 1; i < enum.Values().Len(); i++ {
		names = append(names, string(enum.Values().Get(i).Name()))
	}
	return strings.Join(names, ", ")
}
