package openai

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/runmesh/runmesh/services/model-gateway/internal/openai/dialect"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// fragment is a piece of a tool call.
type fragment struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string            `json:"name"`
		Arguments dialect.Arguments `json:"arguments"`
	} `json:"function"`
	Extra extra `json:"extra_content"`
}

// calls sorts fragments into tool calls. By the specification the index alone does that, but
// servers leave out or repeat indexes, ids and names in every combination.
type calls struct {
	answer  *provider.Answer
	byIndex map[int]*provider.Part
	byID    map[string]*provider.Part
	// indexOf has each call's index, if it was given one.
	indexOf map[*provider.Part]int
	last    *provider.Part
}

func newCalls(answer *provider.Answer) calls {
	return calls{answer: answer, byIndex: map[int]*provider.Part{}, byID: map[string]*provider.Part{}, indexOf: map[*provider.Part]int{}}
}

func (c *calls) add(f fragment) {
	name, piece := f.Function.Name, string(f.Function.Arguments)
	call := c.candidate(f)
	switch {
	case f.ID == "" && name == "" && piece == "", call != nil && restates(f, call):
		if call != nil {
			f.Extra.attachTo(call)
		}
		return
	case call == nil || startsAnother(f, call):
		call = c.answer.AddCall(f.ID, name)
	case name != call.Name:
		call.Name += name
	}
	call.ID = cmp.Or(call.ID, f.ID)
	call.Append(piece)
	f.Extra.attachTo(call)

	c.last = call
	if call.ID != "" {
		c.byID[call.ID] = call
	}
	if f.Index != nil {
		c.byIndex[*f.Index], c.indexOf[call] = call, *f.Index
	}
}

// candidate returns the call that a fragment seems to continue, or nil.
func (c *calls) candidate(f fragment) *provider.Part {
	sameID := c.byID[f.ID]
	switch {
	case f.Index == nil:
		return cmp.Or(sameID, c.last)
	case sameID != nil && c.indexOf[sameID] == *f.Index:
		return sameID
	case c.byIndex[*f.Index] != nil:
		return c.byIndex[*f.Index]
	case f.Function.Name == "" && f.ID == "" && c.last != nil && !closed(c.last):
		// The server counts fragments, not calls.
		return c.last
	default:
		return nil
	}
}

// restates reports whether a fragment only gives a call again, whole. It must not be run twice.
func restates(f fragment, call *provider.Part) bool {
	sameName := f.Function.Name == "" || f.Function.Name == call.Name
	return f.ID != "" && f.ID == call.ID && sameName && string(f.Function.Arguments) == call.Content() && closed(call)
}

// startsAnother reports whether a fragment is the first of a new call, though it seems to continue one.
func startsAnother(f fragment, call *provider.Part) bool {
	switch {
	case f.Function.Name == "" || call.Name == "":
		return false
	case f.ID != "" && call.ID != "" && f.ID != call.ID:
		// Some servers make up an id for each fragment.
		begins := strings.HasPrefix(strings.TrimSpace(string(f.Function.Arguments)), "{") || f.Function.Arguments == ""
		return begins || f.Function.Name != call.Name || call.Content() == "" || closed(call)
	case f.Function.Name != call.Name:
		// Until the arguments begin, and with no id to announce a call, this is more of the name.
		return call.Content() != "" || f.ID != ""
	default:
		return strings.HasPrefix(strings.TrimSpace(string(f.Function.Arguments)), "{") && closed(call)
	}
}

// closed reports whether a call's arguments are a whole object.
func closed(call *provider.Part) bool {
	return strings.HasSuffix(strings.TrimSpace(call.Content()), "}") && json.Valid([]byte(call.Content()))
}
