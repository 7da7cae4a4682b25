package apijson

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/runmesh/runmesh/internal/jsontext"
)

const (
	jsonName protoreflect.FullName = "runmesh.core.v1.Json"
	anyName  protoreflect.FullName = "google.protobuf.Any"
	typeKey                        = "@type"
)

// rewriter converts each Json in a compact JSON text, which its methods find by descriptor. A path
// names the text's place, for errors.
type rewriter struct {
	convert func(text string) (string, error)
	// checks has it look at the form of the other values too.
	checks bool
}

func (r rewriter) message(message protoreflect.MessageDescriptor, path, text string) (string, error) {
	switch {
	case message.FullName() == jsonName:
		converted, err := r.convert(text)
		if err != nil {
			return "", fmt.Errorf("%s is not JSON: %w", cmp.Or(path, "the value"), err)
		}
		return converted, nil
	case text == jsontext.Null && path != "":
		return text, nil
	case message.FullName() == anyName:
		return r.packed(path, text)
	case wellKnown(message):
		return text, nil
	}
	return members(path, text, func(key, value string) (string, error) {
		return r.field(message, path, key, value)
	})
}

// packed rewrites an Any, which holds a message's fields beside the name of its type.
func (r rewriter) packed(path, text string) (string, error) {
	var header struct {
		URL string `json:"@type"`
	}
	_ = json.Unmarshal([]byte(text), &header)
	// protojson has its own forms for some types, and its own words for one that is unknown.
	found, _ := protoregistry.GlobalTypes.FindMessageByURL(header.URL)
	if found == nil || wellKnown(found.Descriptor()) {
		return text, nil
	}
	return members(path, text, func(key, value string) (string, error) {
		if key == typeKey {
			return value, nil
		}
		return r.field(found.Descriptor(), path, key, value)
	})
}

func (r rewriter) field(message protoreflect.MessageDescriptor, path, key, text string) (string, error) {
	path = strings.TrimPrefix(path+"."+key, ".")
	field := Field(message, key)
	if field == nil {
		return "", fmt.Errorf("unknown field %.100q; the fields are %s", path, FieldNames(message))
	}
	switch {
	case field.Cardinality() == protoreflect.Repeated && text == jsontext.Null:
		return text, nil
	case field.IsMap():
		return members(path, text, func(key, value string) (string, error) {
			return r.value(field.MapValue(), path+"."+key, value)
		})
	case field.IsList():
		return r.list(field, path, text)
	default:
		return r.value(field, path, text)
	}
}

func (r rewriter) list(field protoreflect.FieldDescriptor, path, text string) (string, error) {
	items, err := jsontext.Items(text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	for i, item := range items {
		if items[i], err = r.value(field, fmt.Sprintf("%s[%d]", path, i), item); err != nil {
			return "", err
		}
	}
	return jsontext.Array(items...), nil
}

// value rewrites a message, and leaves a scalar as it is.
func (r rewriter) value(field protoreflect.FieldDescriptor, path, text string) (string, error) {
	if r.checks && text != jsontext.Null {
		if advice := misspelt(field, text); advice != "" {
			return "", fmt.Errorf("%s cannot be %.100s; %s", path, text, advice)
		}
	}
	if field.Message() == nil {
		return text, nil
	}
	return r.message(field.Message(), path, text)
}

func members(path, object string, rewrite func(key, value string) (string, error)) (string, error) {
	all, err := jsontext.Members(object)
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmp.Or(path, "the body"), err)
	}
	for i, member := range all {
		if all[i].Value, err = rewrite(member.Key, member.Value); err != nil {
			return "", err
		}
	}
	return jsontext.Object(all...), nil
}

func wellKnown(message protoreflect.MessageDescriptor) bool {
	return message.ParentFile().Package() == "google.protobuf"
}

// Field finds a field by its camelCase name or by its name in the proto file, or returns nil.
func Field(message protoreflect.MessageDescriptor, name string) protoreflect.FieldDescriptor {
	if field := message.Fields().ByJSONName(name); field != nil {
		return field
	}
	return message.Fields().ByTextName(name)
}

// FieldNames lists a message's fields, for someone who named another.
func FieldNames(message protoreflect.MessageDescriptor) string {
	names := make([]string, message.Fields().Len())
	for i := range names {
		names[i] = message.Fields().Get(i).JSONName()
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}
