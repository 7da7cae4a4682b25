package machine

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/expr"
)

// lazyValue is JSON that is decoded when an expression first reads it.
type lazyValue struct {
	json  string
	value expr.Value
}

func (l *lazyValue) get() expr.Value {
	if l.value == nil {
		l.value = expr.FromJSON(l.json)
	}
	return l.value
}

// bindings are the variables of a list, apart from `steps`.
type bindings map[string]*lazyValue

// with returns a copy that has one more.
func (b bindings) with(name, json string) bindings {
	b = maps.Clone(b)
	b[name] = &lazyValue{json: json}
	return b
}

func (s *State) runBindings() bindings {
	run := jsontext.Of(struct {
		ID          string       `json:"id"`
		Tenant      string       `json:"tenant"`
		Attachments []attachment `json:"attachments"`
		Agents      []lentAgent  `json:"agents"`
	}{s.id, s.tenant, attachmentsOf(s.started.GetAttachments()), s.lentAgents()})
	return bindings{"input": {json: s.started.GetInput().GetText()}, "run": {json: run}}
}

// variables returns what the expressions of a list's steps can read.
func (l *list) variables() expr.Variables {
	variables := expr.Variables{"steps": expr.Object(l)}
	for name, value := range l.bindings {
		variables[name] = value.get()
	}
	return variables
}

func member(key, json string) jsontext.Member {
	return jsontext.Member{Key: key, Value: json}
}

// errorJSON is an error as expressions and outputs show it.
func errorJSON(err *corev1.Error) string {
	if err == nil {
		return jsontext.Null
	}
	return jsontext.Of(struct {
		Kind      string `json:"kind"`
		Code      string `json:"code"`
		Message   string `json:"message"`
		Step      string `json:"step"`
		Subsystem string `json:"subsystem,omitempty"`
	}{err.GetKind(), err.GetCode(), err.GetMessage(), err.GetStep(), err.GetSubsystem()})
}

// digest is the same for the same parts, and stands in for randomness.
func digest(parts ...any) [sha256.Size]byte {
	return sha256.Sum256([]byte(jsontext.Of(parts)))
}

// jitter is a number from 0 to 1, so that runs which failed together do not all come back together.
func jitter(parts ...any) float64 {
	return float64(digest(parts...)[0]) / 256
}

// attachment is a file as expressions and outputs show it.
type attachment struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	MimeType string `json:"mimeType"`
	Size     int64  `json:"size"`
}

func attachmentsOf(files []*corev1.File) []attachment {
	attachments := make([]attachment, len(files))
	for i, file := range files {
		attachments[i] = attachment{file.GetId(), file.GetName(), file.GetMimeType(), file.GetSize()}
	}
	return attachments
}

// decode reads JSON into a type, and ignores the keys that this lacks.
func decode[T any](text string) (T, error) {
	var value T
	err := json.Unmarshal([]byte(text), &value)
	return value, err
}

// decodeExactly is decode that refuses such keys.
func decodeExactly[T any](text string) (T, error) {
	var value T
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&value)
	return value, err
}

// decoded is decode for JSON that has been checked, or that is as good as absent if it does not fit.
func decoded[T any](text string) T {
	value, _ := decode[T](text)
	return value
}

// fields is a JSON object. A map, unlike a struct, matches its keys as exactly as a schema does.
type fields map[string]json.RawMessage

func (f fields) text(key string) string {
	return decoded[string](string(f[key]))
}

// put makes a map when it is first written, since most runs, and a mesh may hold many, never do.
func put[K comparable, V any](into *map[K]V, key K, value V) {
	if *into == nil {
		*into = map[K]V{}
	}
	(*into)[key] = value
}
