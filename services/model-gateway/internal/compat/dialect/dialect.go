// Package dialect has what the compatible APIs share: the contract that each fulfils, and the
// parts from which each reads its requests and writes its answers.
package dialect

import (
	"bytes"
	"encoding/json"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/modelhttp"
)

// Reader reads a request's body. Its error tells the client what to change.
type Reader func(body []byte) (*Call, error)

// Call is a request that has been read.
type Call struct {
	Model  string
	Prompt *gatewayv1.Prompt
	Stream bool
	Writer Writer
}

// Writer writes the reply to one call: either Whole, or a stream that goes from Begin to End or Fail.
type Writer interface {
	// Whole returns the value whose JSON is the reply.
	Whole(answer *Answer) any

	Begin(out *Events)
	Text(out *Events, piece string)
	Thinking(out *Events, piece string)
	// KeepAlive writes an event that adds nothing to the answer.
	KeepAlive(out *Events)
	// End writes all of the answer but its text and thinking, which have been streamed.
	End(out *Events, answer *Answer)
	Fail(out *Events, failure *modelhttp.Error)
}

// Object is a JSON object.
type Object = map[string]any

// Events collects server-sent events.
type Events struct {
	bytes.Buffer
}

// Add writes an event whose data is a value's JSON. Its name may be empty.
func (e *Events) Add(name string, data any) {
	if name != "" {
		e.WriteString("event: ")
		e.WriteString(name)
		e.WriteByte('\n')
	}
	e.WriteString("data: ")
	Encode(&e.Buffer, data)
	e.WriteByte('\n')
}

// Encode writes a value's JSON as one line.
func Encode(out *bytes.Buffer, value any) {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		panic(err)
	}
}
