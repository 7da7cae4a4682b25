package openai

import (
	"encoding/json"
	"maps"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// Compatible servers send reasoning in one of two fields, and some insist on getting it back in the
// one that they use while they refuse the other. Nobody signs it, so a Thinking's signature holds
// the field's name.
const (
	reasoningContentField = "reasoning_content"
	reasoningField        = "reasoning"
)

// reasoning is what compatible servers add to a message, in both directions. OpenAI has none of it.
type reasoning struct {
	ReasoningContent *string `json:"reasoning_content,omitempty"`
	Reasoning        string  `json:"reasoning,omitempty"`
	// Details are OpenRouter's signed and encrypted blocks, which a Thinking keeps as encrypted.
	Details []detail `json:"reasoning_details,omitempty"`
}

type detail map[string]json.RawMessage

func (d detail) get(key string) (value string) {
	_ = json.Unmarshal(d[key], &value)
	return value
}

// reasoningOf returns thinking as the server sent it.
func reasoningOf(thinking *modelv1.Thinking) (r reasoning) {
	switch thinking.GetSignature() {
	case reasoningContentField:
		r.ReasoningContent = new(thinking.GetText())
	case reasoningField:
		r.Reasoning = thinking.GetText()
	}
	_ = json.Unmarshal([]byte(thinking.GetEncrypted()), &r.Details)
	return r
}

// thoughts gathers a stream's reasoning into one part of the answer.
type thoughts struct {
	answer *provider.Answer
	part   *provider.Part
	blocks []*block
}

// block is a detail whose text may come in several pieces.
type block struct {
	detail
	text strings.Builder
}

func (t *thoughts) add(r reasoning) {
	// A server that sends both fields sends the same words in each.
	if r.ReasoningContent != nil && (*r.ReasoningContent != "" || r.Reasoning == "") {
		t.addText(reasoningContentField, *r.ReasoningContent)
	} else if r.Reasoning != "" {
		t.addText(reasoningField, r.Reasoning)
	}
	for _, d := range r.Details {
		t.addDetail(d)
	}
}

func (t *thoughts) thinking() *provider.Part {
	if t.part == nil {
		t.part = t.answer.AddThinking()
	}
	return t.part
}

func (t *thoughts) addText(field, piece string) {
	part := t.thinking()
	if part.Content() == "" {
		part.Signature = field
	}
	part.Append(piece)
}

// addDetail joins the pieces of a text block, because its signature is over all of them.
func (t *thoughts) addDetail(d detail) {
	if len(t.blocks) == 0 || !t.blocks[len(t.blocks)-1].continuesWith(d) {
		t.blocks = append(t.blocks, &block{detail: detail{}})
	}
	last := t.blocks[len(t.blocks)-1]
	maps.Copy(last.detail, d)
	last.text.WriteString(d.get("text"))
}

func (b *block) continuesWith(d detail) bool {
	const text = "reasoning.text"
	return b.get("type") == text && d.get("type") == text && b.get("signature") == "" && string(b.detail["index"]) == string(d["index"])
}

// finish puts the details into the answer.
func (t *thoughts) finish() {
	var details []detail
	for _, b := range t.blocks {
		if b.text.Len() > 0 {
			b.detail["text"] = json.RawMessage(jsontext.Of(b.text.String()))
		}
		details = append(details, b.detail)
	}
	if details != nil {
		t.thinking().Encrypted = strings.ToValidUTF8(jsontext.Of(details), "\ufffd")
	}
}
