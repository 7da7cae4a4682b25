package dialect

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"unicode"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/modelhttp"
)

// maxValues bounds the memory that a request takes once it is decoded, which its size does not: a
// value of three bytes may become a struct of three hundred.
const maxValues = 500_000

// Decode reads a body into a struct. It ignores the fields that the struct lacks.
func Decode(body []byte, request any) error {
	if err := checkShape(body, new(0)); err != nil {
		return Invalid("", "the body cannot be read: %v", err)
	}
	err := json.Unmarshal(body, request)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return Invalid("", "the body must be a JSON object")
		}
		return Invalid(fieldName(mismatch.Field), "expected %s, not this %.60s", kindName(mismatch.Type), mismatch.Value)
	} else if err != nil {
		_, err = jsontext.Compact(strings.ToValidUTF8(string(body), "\uFFFD"))
		return Invalid("", "the body is not JSON: %v", err)
	}
	return nil
}

// checkShape refuses, in one pass, what would be costly to decode. It adds to a count of values.
func checkShape(body []byte, values *int) error {
	count, err := jsontext.Count(body)
	if *values += count; *values > maxValues {
		return fmt.Errorf("it has more than the limit of %d JSON values", maxValues)
	}
	return err
}

// fieldName drops the names of embedded structs from a field's path.
func fieldName(path string) string {
	var names []string
	for name := range strings.SplitSeq(path, ".") {
		if name != "" && !unicode.IsUpper(rune(name[0])) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ".")
}

func kindName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Float64:
		return "a number"
	default:
		return fmt.Sprintf("an integer of %d bits", t.Bits())
	}
}

// Either is a value that may be written as a string instead.
type Either[T any] struct {
	Text  string
	Value T
}

// UnmarshalJSON implements json.Unmarshaler.
func (e *Either[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &e.Text)
	}
	return json.Unmarshal(data, &e.Value)
}

// Parts converts content that is a string or a list of blocks.
func Parts[Block any](content Either[[]Block], convert func(*Block) (*modelv1.Part, error)) ([]*modelv1.Part, error) {
	if content.Value == nil {
		return []*modelv1.Part{Text(content.Text)}, nil
	}
	parts := make([]*modelv1.Part, len(content.Value))
	for i := range content.Value {
		var err error
		if parts[i], err = convert(&content.Value[i]); err != nil {
			return nil, err
		}
	}
	return parts, nil
}

// Invalid refuses a request for what one field holds.
func Invalid(field, format string, args ...any) error {
	message := fmt.Sprintf(format, args...)
	if field != "" {
		message = field + ": " + message
	}
	return &modelhttp.Error{Status: http.StatusBadRequest, Param: field, Message: message}
}

// InvalidItem refuses a request for one item of a list.
func InvalidItem(field string, index int, why error) error {
	return Invalid(fmt.Sprintf("%s[%d]", field, index), "%v", why)
}

// Unsupported refuses a field that is set, if it would change the answer and cannot be honoured.
func Unsupported(field string, set bool, fix string) error {
	if !set {
		return nil
	}
	return &modelhttp.Error{
		Status: http.StatusBadRequest, Code: "unsupported_parameter", Param: field,
		Message: field + " is not supported; " + fix,
	}
}

// LeaveOut is the fix for most fields that are not supported.
const LeaveOut = "leave it out"

// UnknownType refuses a kind of content, tool or choice.
func UnknownType(what, given, known string) error {
	return fmt.Errorf("%s of the type %.60q is not supported; use %s", what, given, known)
}
