package providertest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// Ask returns a request for the model "m". With no messages it has one from the user.
func Ask(messages ...*modelv1.Message) provider.Request {
	if len(messages) == 0 {
		messages = append(messages, User("Go."))
	}
	return provider.Request{Model: "m", Prompt: &gatewayv1.Prompt{Messages: messages}}
}

// Options reads options from the fields of their JSON, such as `"temperature":0`.
func Options(t *testing.T, fields string) *gatewayv1.Options {
	options := &gatewayv1.Options{}
	require.NoError(t, protojson.Unmarshal([]byte("{"+fields+"}"), options))
	return options
}

// System returns a system message.
func System(text string) *modelv1.Message {
	return &modelv1.Message{Role: modelv1.Role_ROLE_SYSTEM, Parts: []*modelv1.Part{Text(text)}}
}

// User returns a user's message.
func User(text string) *modelv1.Message {
	return &modelv1.Message{Role: modelv1.Role_ROLE_USER, Parts: []*modelv1.Part{Text(text)}}
}

// Shown returns a user's message of any parts.
func Shown(parts ...*modelv1.Part) *modelv1.Message {
	return &modelv1.Message{Role: modelv1.Role_ROLE_USER, Parts: parts}
}

// Assistant returns a model's message.
func Assistant(parts ...*modelv1.Part) *modelv1.Message {
	return &modelv1.Message{Role: modelv1.Role_ROLE_ASSISTANT, Parts: parts}
}

// Results returns a message of tool results.
func Results(results ...*modelv1.ToolResult) *modelv1.Message {
	message := &modelv1.Message{Role: modelv1.Role_ROLE_TOOL}
	for _, result := range results {
		message.Parts = append(message.Parts, &modelv1.Part{Content: &modelv1.Part_ToolResult{ToolResult: result}})
	}
	return message
}

// Text returns a part that is text.
func Text(text string) *modelv1.Part {
	return &modelv1.Part{Content: &modelv1.Part_Text{Text: text}}
}

// Media returns a part that is an image or a document.
func Media(media *modelv1.Media) *modelv1.Part {
	return &modelv1.Part{Content: &modelv1.Part_Media{Media: media}}
}

// Thinking returns a part that is reasoning.
func Thinking(thinking *modelv1.Thinking) *modelv1.Part {
	return &modelv1.Part{Content: &modelv1.Part_Thinking{Thinking: thinking}}
}

// Call returns a part that is a tool call.
func Call(id, name, arguments string) *modelv1.Part {
	call := &modelv1.ToolCall{Id: id, Name: name, Arguments: &corev1.Json{Text: arguments}}
	return &modelv1.Part{Content: &modelv1.Part_ToolCall{ToolCall: call}}
}

// Malformed returns a part that is a tool call whose arguments were no JSON object.
func Malformed(id, name, arguments string) *modelv1.Part {
	part := Call(id, name, "{}")
	part.GetToolCall().MalformedArguments = arguments
	return part
}

// AssertEqual compares two messages, and shows how they differ.
func AssertEqual(t *testing.T, want, got proto.Message) {
	t.Helper()
	wantJSON, err := protojson.Marshal(want)
	require.NoError(t, err)
	gotJSON, err := protojson.Marshal(got)
	require.NoError(t, err)
	assert.JSONEq(t, string(wantJSON), string(gotJSON))
}

// Watcher is a provider.Live that keeps what it is told.
type Watcher struct {
	Texts, Thoughts []string
	// Inputs has all the arguments of each call, by its index.
	Inputs map[int]string
	// OnText, when set, is called after each piece of text.
	OnText func()
}

// Text implements provider.Live.
func (w *Watcher) Text(piece string) {
	w.Texts = append(w.Texts, piece)
	if w.OnText != nil {
		w.OnText()
	}
}

// Thinking implements provider.Live.
func (w *Watcher) Thinking(piece string) { w.Thoughts = append(w.Thoughts, piece) }

// ToolInput implements provider.Live.
func (w *Watcher) ToolInput(index int, piece string) {
	if w.Inputs == nil {
		w.Inputs = map[int]string{}
	}
	w.Inputs[index] += piece
}
