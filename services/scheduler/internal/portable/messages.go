package portable

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protojson"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
)

// readMessages refuses a conversation that no agent could have had. A file that a message shows is
// replaced by the run's attachment of that name, since ids hold only in one mesh.
func readMessages(texts []json.RawMessage, attachments []*corev1.File) ([]*modelv1.Message, error) {
	messages := make([]*modelv1.Message, len(texts))
	unanswered := 0
	for i, text := range texts {
		message := &modelv1.Message{}
		if err := protojson.Unmarshal(text, message); err != nil {
			return nil, fmt.Errorf("the message %d: %w", i, err)
		}
		calls, results, err := readParts(message, attachments)
		switch role := message.GetRole(); {
		case err != nil:
		case role < modelv1.Role_ROLE_SYSTEM || role > modelv1.Role_ROLE_TOOL || role == modelv1.Role_ROLE_SYSTEM && i > 0:
			err = errors.New("its role cannot come there")
		case results != unanswered || (role == modelv1.Role_ROLE_TOOL) != (results > 0) || results > 0 && results != len(message.GetParts()):
			err = errors.New("it does not have one result for each call of the message before")
		case calls > 0 && role != modelv1.Role_ROLE_ASSISTANT:
			err = errors.New("only a model calls tools")
		}
		if err != nil {
			return nil, fmt.Errorf("the message %d: %w", i, err)
		}
		messages[i], unanswered = message, calls
	}
	if unanswered > 0 || !slices.ContainsFunc(messages, func(m *modelv1.Message) bool { return m.GetRole() == modelv1.Role_ROLE_USER }) {
		return nil, errors.New("the conversation has no task, or ends with calls that have no results")
	}
	return messages, nil
}

// readParts counts a message's tool calls and results.
func readParts(message *modelv1.Message, attachments []*corev1.File) (calls, results int, err error) {
	for _, part := range message.GetParts() {
		if call := part.GetToolCall(); call != nil {
			calls++
			arguments, err := jsontext.Compact(call.GetArguments().GetText())
			if err != nil {
				return 0, 0, fmt.Errorf("the arguments of %.80q: %w", call.GetName(), err)
			}
			// Providers take only objects, and redaction may have left a text.
			if call.Arguments.Text = arguments; arguments[0] != '{' {
				call.Arguments.Text = jsontext.Object()
			}
		} else if part.GetToolResult() != nil {
			results++
		}
		for _, media := range append(slices.Clip(part.GetToolResult().GetMedia()), part.GetMedia()) {
			if i := slices.IndexFunc(attachments, func(f *corev1.File) bool { return f.GetName() == media.GetName() }); i >= 0 && media.GetFileId() != "" {
				media.FileId = attachments[i].GetId()
			}
		}
	}
	return calls, results, nil
}
