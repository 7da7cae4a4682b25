package adapt

import (
	"fmt"
	"regexp"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/config"
)

// portableID matches the ids of tool calls that every provider accepts.
var portableID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,40}$`)

// history is a conversation while it is being fitted.
type history struct {
	*Fitted
	ids callIDs
	// moved has the files of the latest tool results that a user's message must carry.
	moved []*modelv1.Part
}

func (f *Fitted) fitHistory(reference string, messages []*modelv1.Message) error {
	h := history{Fitted: f, ids: callIDs{used: map[string]bool{}, unanswered: map[string][]string{}}}
	f.Prompt.Messages = make([]*modelv1.Message, 0, len(messages)+1)
	for _, message := range messages {
		// Nothing may come between the results of one turn.
		if message.GetRole() != modelv1.Role_ROLE_TOOL {
			h.showMoved()
		}
		if message.GetRole() == modelv1.Role_ROLE_ASSISTANT {
			clear(h.ids.unanswered)
		}
		fitted := &modelv1.Message{Role: message.GetRole(), Model: message.GetModel(), Parts: make([]*modelv1.Part, 0, len(message.GetParts()))}
		for _, part := range message.GetParts() {
			part, err := h.fitPart(message.GetRole(), part, message.GetModel() == reference)
			if err != nil {
				return err
			}
			if part != nil {
				fitted.Parts = append(fitted.Parts, part)
			}
		}
		f.Prompt.Messages = append(f.Prompt.Messages, fitted)
	}
	h.showMoved()
	return nil
}

func (h *history) showMoved() {
	if h.moved != nil {
		h.Prompt.Messages = append(h.Prompt.Messages, &modelv1.Message{Role: modelv1.Role_ROLE_USER, Parts: h.moved})
		h.moved = nil
	}
}

// fitPart returns nil for a part that is left out. Own says that this model wrote it.
func (h *history) fitPart(role modelv1.Role, part *modelv1.Part, own bool) (*modelv1.Part, error) {
	switch content := part.GetContent().(type) {
	case *modelv1.Part_Media:
		return h.fitMedia(role, content.Media)
	case *modelv1.Part_ToolResult:
		return h.fitResult(content.ToolResult)
	case *modelv1.Part_ToolCall:
		call := content.ToolCall
		fitted := &modelv1.Part{Content: &modelv1.Part_ToolCall{ToolCall: &modelv1.ToolCall{
			Id: h.ids.ofCall(call.GetId(), own), Name: h.names.portable(call.GetName()),
			Arguments: call.GetArguments(), MalformedArguments: call.GetMalformedArguments(),
		}}}
		if own {
			fitted.Opaque = part.GetOpaque()
		}
		return fitted, h.need(config.Tools, "to read the conversation's earlier tool calls")
	}
	switch {
	case own, part.GetThinking() == nil && part.GetOpaque() == "":
		return part, nil
	case part.GetText() != "":
		return textPart(part.GetText()), nil
	default:
		return nil, nil
	}
}

func (h *history) fitResult(result *modelv1.ToolResult) (*modelv1.Part, error) {
	fitted := &modelv1.ToolResult{CallId: h.ids.ofResult(result.GetCallId()), Text: result.GetText(), IsError: result.GetIsError()}
	if result.GetName() != "" {
		fitted.Name = h.names.portable(result.GetName())
	}
	moved, err := h.fitResultMedia(fitted, result.GetMedia())
	h.moved = append(h.moved, moved...)
	return &modelv1.Part{Content: &modelv1.Part_ToolResult{ToolResult: fitted}}, err
}

// callIDs renames tool calls, and their results to match.
type callIDs struct {
	used map[string]bool
	// unanswered has, for each id in the latest turn, the new ids of the calls that had it.
	unanswered map[string][]string
}

func (c *callIDs) ofCall(id string, own bool) string {
	renamed := id
	acceptable := own || portableID.MatchString(id)
	for n := len(c.used); c.used[renamed] || !acceptable; n++ {
		renamed, acceptable = fmt.Sprintf("call_%d", n), true
	}
	c.used[renamed] = true
	c.unanswered[id] = append(c.unanswered[id], renamed)
	return renamed
}

func (c *callIDs) ofResult(id string) string {
	waiting := c.unanswered[id]
	if len(waiting) == 0 {
		return id
	}
	c.unanswered[id] = waiting[1:]
	return waiting[0]
}
