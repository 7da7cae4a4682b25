package dialect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
)

// Conversation puts a prompt's messages together from what a client sent, in order.
type Conversation struct {
	system   []string
	messages []*modelv1.Message
	// outline is from the envelope of the last message, while that may still grow.
	outline *outline
	// values counts the JSON values in all the envelopes.
	values int
	// unanswered has the calls that wait for a result, by id.
	unanswered map[string][]asked
	calls      int
	// places says of each result which of the conversation's calls it answers.
	places map[*modelv1.Part]int
}

type asked struct {
	name  string
	place int
}

// Say adds what a role said. Neighbours of one role become one message.
func (c *Conversation) Say(role string, parts ...*modelv1.Part) error {
	parts = slices.DeleteFunc(parts, isBlank)
	instructs := role == "system" || role == "developer"
	switch {
	case !instructs && role != "user" && role != "assistant":
		return fmt.Errorf("the role cannot be %.40q; use system, user or assistant", role)
	case role != "user" && slices.ContainsFunc(parts, func(part *modelv1.Part) bool { return part.GetMedia() != nil }):
		return fmt.Errorf("a message of the role %s cannot hold an image or a document; put it in a user's message", role)
	case len(parts) == 0:
	case instructs && len(c.messages) == 0:
		for _, part := range parts {
			c.system = append(c.system, part.GetText())
		}
	case role == "assistant":
		c.add(modelv1.Role_ROLE_ASSISTANT, parts...)
	default:
		// Later instructions stay in their place, since moving them up would void a prompt cache.
		c.add(modelv1.Role_ROLE_USER, parts...)
	}
	return nil
}

// Envelope adds the opaque field of an assistant's message. One that is not ours is dropped.
func (c *Conversation) Envelope(envelope string) {
	outline := unseal(envelope, &c.values)
	if outline == nil {
		return
	}
	if c.outline != nil {
		c.begin(modelv1.Role_ROLE_ASSISTANT)
	}
	c.add(modelv1.Role_ROLE_ASSISTANT)
	c.outline = outline
}

// Call adds an assistant's call to a tool, whose arguments may be any text.
func (c *Conversation) Call(id, name, arguments string) {
	call := &modelv1.ToolCall{Id: id, Name: name, Arguments: &corev1.Json{Text: "{}"}}
	if compact, err := jsontext.Compact(arguments); err == nil && compact[0] == '{' {
		call.Arguments.Text = compact
	} else if strings.TrimSpace(arguments) != "" {
		call.MalformedArguments = strings.ToValidUTF8(arguments, "\uFFFD")
	}
	c.add(modelv1.Role_ROLE_ASSISTANT, &modelv1.Part{Content: &modelv1.Part_ToolCall{ToolCall: call}})
	if c.unanswered == nil {
		c.unanswered = map[string][]asked{}
	}
	c.unanswered[id] = append(c.unanswered[id], asked{name, c.calls})
	c.calls++
}

// Result adds the result of a call in the latest message of the assistant.
func (c *Conversation) Result(id string, failed bool, content []*modelv1.Part) error {
	waiting := c.unanswered[id]
	if len(waiting) == 0 {
		return fmt.Errorf("no tool call with the id %.80q waits for a result; a result follows the assistant's message that has its call", id)
	}
	c.unanswered[id] = waiting[1:]
	result := &modelv1.ToolResult{CallId: id, Name: waiting[0].name, IsError: failed}
	var texts []string
	for _, part := range content {
		if media := part.GetMedia(); media != nil {
			result.Media = append(result.Media, media)
		} else {
			texts = append(texts, part.GetText())
		}
	}
	result.Text = strings.Join(texts, "\n")

	part := &modelv1.Part{Content: &modelv1.Part_ToolResult{ToolResult: result}}
	if c.places == nil {
		c.places = map[*modelv1.Part]int{}
	}
	c.places[part] = waiting[0].place
	// Providers want results straight after their calls, so what the user said between moves down.
	if last := len(c.messages) - 1; c.messages[last].GetRole() == modelv1.Role_ROLE_USER {
		said := c.messages[last]
		c.messages = c.messages[:last]
		defer func() { c.messages = append(c.messages, said) }()
	}
	c.add(modelv1.Role_ROLE_TOOL, part)
	return nil
}

// Messages ends the conversation and returns it. field names it in the request.
func (c *Conversation) Messages(field string) ([]*modelv1.Message, error) {
	c.end()
	if len(c.messages) == 0 && len(c.system) == 0 {
		return nil, Invalid(field, "it is empty; send at least one message with content")
	}
	for _, message := range c.messages {
		if message.GetRole() == modelv1.Role_ROLE_TOOL {
			slices.SortFunc(message.Parts, func(a, b *modelv1.Part) int { return cmp.Compare(c.places[a], c.places[b]) })
		}
	}
	if len(c.system) == 0 {
		return c.messages, nil
	}
	system := &modelv1.Message{Role: modelv1.Role_ROLE_SYSTEM, Parts: []*modelv1.Part{Text(strings.Join(c.system, "\n\n"))}}
	return slices.Insert(c.messages, 0, system), nil
}

func (c *Conversation) add(role modelv1.Role, parts ...*modelv1.Part) {
	if len(c.messages) == 0 || c.messages[len(c.messages)-1].GetRole() != role {
		c.begin(role)
	}
	last := c.messages[len(c.messages)-1]
	last.Parts = append(last.Parts, parts...)
}

func (c *Conversation) begin(role modelv1.Role) {
	c.end()
	if role == modelv1.Role_ROLE_ASSISTANT {
		c.unanswered = nil
	}
	c.messages = append(c.messages, &modelv1.Message{Role: role})
}

// end gives the last message what its envelope held.
func (c *Conversation) end() {
	if c.outline != nil {
		last := c.messages[len(c.messages)-1]
		last.Model, last.Parts = c.outline.Model, c.outline.fill(last.GetParts())
		c.outline = nil
	}
}

// Text returns a part that holds text.
func Text(text string) *modelv1.Part {
	return &modelv1.Part{Content: &modelv1.Part_Text{Text: text}}
}

// isBlank reports whether a part is an empty text, which clients send and providers refuse.
func isBlank(part *modelv1.Part) bool {
	_, isText := part.GetContent().(*modelv1.Part_Text)
	return isText && part.GetText() == "" && part.GetOpaque() == ""
}
