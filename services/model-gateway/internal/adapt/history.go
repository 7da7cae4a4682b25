package adapt

import (
	"fmt"
	"regexp"
	"slices"

	"google.golang.org/protobuf/proto"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
)

// portableID matches the ids of tool calls that every provider accepts.
var portableID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,40}$`)

// promptFor returns a prompt as one model can take it, whoever wrote its earlier turns. Thinking
// goes only to the model that wrote it, and each tool call has an id that is acceptable and unique.
// How a message changes depends only on those before it, so that prompt caches keep hitting.
func promptFor(reference string, prompt *gatewayv1.Prompt) *gatewayv1.Prompt {
	prompt = proto.CloneOf(prompt)
	ids := callIDs{used: map[string]bool{}, unanswered: map[string][]string{}}
	for _, message := range prompt.GetMessages() {
		own := message.GetModel() == reference
		if !own {
			message.Parts = slices.DeleteFunc(message.Parts, func(part *modelv1.Part) bool { return part.GetThinking() != nil })
		}
		if message.GetRole() == modelv1.Role_ROLE_ASSISTANT {
			clear(ids.unanswered)
		}
		for _, part := range message.GetParts() {
			if call := part.GetToolCall(); call != nil {
				call.Id = ids.ofCall(call.GetId(), own)
			}
			if result := part.GetToolResult(); result != nil {
				result.CallId = ids.ofResult(result.GetCallId())
			}
		}
	}
	return prompt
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
