package responses

import (
	"cmp"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai/dialect"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// The types of item that make an answer. Others, such as a hosted tool's, are passed over.
const (
	messageItem   = "message"
	reasoningItem = "reasoning"
	callItem      = "function_call"
)

// paragraphBreak comes between the parts of a summary.
const paragraphBreak = "\n\n"

// item is a piece of a response's output.
type item struct {
	Type string `json:"type"`
	thought
	Encrypted string            `json:"encrypted_content"`
	Phase     string            `json:"phase"`
	CallID    string            `json:"call_id"`
	Name      string            `json:"name"`
	Arguments dialect.Arguments `json:"arguments"`
}

// thought is a reasoning item but for its encrypted content. A Thinking keeps it as its signature.
type thought struct {
	ID      string    `json:"id,omitempty"`
	Summary []passage `json:"summary"`
	Content []passage `json:"content,omitempty"`
}

type passage struct {
	Type    string `json:"type"`
	Text    string `json:"text"`
	Refusal string `json:"refusal,omitempty"`
}

// label is what goes back with a message or a call. A Part keeps it as opaque.
type label struct {
	ID    string `json:"id,omitempty"`
	Phase string `json:"phase,omitempty"`
}

func (i *item) known() bool {
	return i.Type == messageItem || i.Type == reasoningItem || i.Type == callItem
}

// text returns what the item's deltas add up to.
func (i *item) text() string {
	passages, separator := i.Content, ""
	if len(passages) == 0 {
		passages, separator = i.Summary, paragraphBreak
	}
	var texts []string
	for _, p := range passages {
		texts = append(texts, p.Text+p.Refusal)
	}
	return cmp.Or(string(i.Arguments), strings.Join(texts, separator))
}

func (i *item) refuses() bool {
	return slices.ContainsFunc(i.Content, func(p passage) bool { return p.Refusal != "" })
}

// growing is an item while it streams.
type growing struct {
	item
	index *int
	// announced is the content that it had at the start, which counts only if no more comes.
	announced string
	// streamed is what watchers have been told, through live.
	streamed strings.Builder
	live     func(piece string)
	done     bool
}

func (g *growing) append(piece string) {
	if piece != "" {
		g.streamed.WriteString(piece)
		g.live(piece)
	}
}

// settle takes the server's account of the whole item, which counts for more than its deltas.
func (g *growing) settle(whole item) {
	if rest, continues := strings.CutPrefix(whole.text(), g.streamed.String()); continues {
		g.append(rest)
	}
	if whole.text() != "" {
		g.Summary, g.Content, g.Arguments = whole.Summary, whole.Content, whole.Arguments
	}
	// Encrypted content is bound to its id, and the pair to send back is the first that was complete.
	if g.Encrypted == "" {
		g.ID, g.Encrypted = cmp.Or(whole.ID, g.ID), whole.Encrypted
	}
	g.CallID, g.Name, g.Phase = cmp.Or(whole.CallID, g.CallID), cmp.Or(whole.Name, g.Name), cmp.Or(whole.Phase, g.Phase)
}

// addTo puts the item in an answer. Reasoned says that reasoning came before it, which makes its id matter.
func (g *growing) addTo(answer *provider.Answer, reasoned bool) {
	var part *provider.Part
	l, text := label{Phase: g.Phase}, cmp.Or(g.text(), g.streamed.String())
	if reasoned {
		l.ID = g.ID
	}
	switch {
	case g.Type == reasoningItem:
		part, l = answer.AddThinking(), label{}
		if g.Encrypted != "" || len(g.Content) > 0 {
			part.Signature, part.Encrypted = jsontext.Of(g.thought), g.Encrypted
		}
	case g.Type == callItem:
		part = answer.AddCall(g.CallID, g.Name)
	case text == "":
		return
	default:
		part = answer.AddText()
	}
	if l != (label{}) {
		part.Opaque = jsontext.Of(l)
	}
	part.Append(text)
}
