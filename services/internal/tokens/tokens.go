// Package tokens tells how many tokens a prompt has without a tokenizer: a guess for rates, and an
// upper bound for budgets.
package tokens

import (
	"errors"
	"strings"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/config"
)

// Allowances, in tokens, for what providers put around our text, and for what has no text.
const (
	perPrompt = 48
	perPiece  = 12
	// jsonInstruction is for the words with which an adapter may ask for JSON.
	jsonInstruction = 160
	// toolsPreamble is for the instructions that come with any tools. Anthropic's are the longest.
	toolsPreamble, anthropicToolsPreamble = 128, 800
	perImage, perPage                     = 17_000, 8_000
	// gpt-4o-mini counts an image many times over, to make up for its low price.
	perMiniImage = 50_000

	usualBytes, usualImage, usualPage = 4, 1_500, 2_000
)

// ErrUnbounded is the error of a prompt whose size nobody here can know.
var ErrUnbounded = errors.New("a document that is given by its URL may have any number of tokens; send its content")

// size is what a prompt, or a part of one, consists of.
type size struct {
	bytes, pieces, images, pages int64
	unbounded                    bool
}

// Estimate returns about how many tokens a prompt has.
func Estimate(prompt *gatewayv1.Prompt) int64 {
	var s size
	s.addSettings(prompt)
	s.addMessages(prompt.GetMessages())
	return (s.bytes+usualBytes-1)/usualBytes + s.pieces*perPiece/usualBytes + s.images*usualImage + s.pages*usualPage
}

// Bound returns the most tokens that a model of a provider of some kind counts in a prompt. It rests
// on no tokenizer making more than one token of a byte. Counted may be nil.
func Bound(kind, model string, prompt *gatewayv1.Prompt, counted *gatewayv1.Counted) (int64, error) {
	var s size
	known, messages := int64(perPrompt), prompt.GetMessages()
	switch before := int(counted.GetMessages()); {
	case counted.GetTokens() > 0 && before > 0 && before <= len(messages):
		known, messages = known+counted.GetTokens(), messages[before:]
	case len(prompt.GetTools()) == 0:
		s.addSettings(prompt)
	case kind == config.KindAnthropic || strings.Contains(model, "claude"):
		known += anthropicToolsPreamble
		s.addSettings(prompt)
	default:
		known += toolsPreamble
		s.addSettings(prompt)
	}
	if s.addMessages(messages); s.unbounded {
		return 0, ErrUnbounded
	}
	image := int64(perImage)
	if strings.Contains(model, "gpt-4o-mini") {
		image = perMiniImage
	}
	return known + s.bytes + s.pieces*perPiece + s.images*image + s.pages*perPage, nil
}

// BoundAnswer returns the most tokens that an answer can have taken, unless it had hidden reasoning.
func BoundAnswer(answer *modelv1.Message) int64 {
	var s size
	s.addMessages([]*modelv1.Message{answer})
	return s.bytes + s.pieces*perPiece
}

// Weight returns the bytes that Estimate counts for a message.
func Weight(message *modelv1.Message) int64 {
	var s size
	s.addMessages([]*modelv1.Message{message})
	return s.bytes + s.pieces*perPiece
}

// TextOnly reports whether a prompt has no images and no documents.
func TextOnly(prompt *gatewayv1.Prompt) bool {
	for _, message := range prompt.GetMessages() {
		for _, part := range message.GetParts() {
			if part.GetMedia() != nil || len(part.GetToolResult().GetMedia()) > 0 {
				return false
			}
		}
	}
	return true
}

func (s *size) addSettings(prompt *gatewayv1.Prompt) {
	for _, tool := range prompt.GetTools() {
		s.addPiece(tool.GetName(), tool.GetDescription(), tool.GetInputSchema().GetText())
	}
	if output := prompt.GetOptions().GetJsonOutput(); output != nil {
		s.addPiece(output.GetSchema().GetText())
		s.bytes += jsonInstruction
	}
}

func (s *size) addMessages(messages []*modelv1.Message) {
	for _, message := range messages {
		for _, part := range message.GetParts() {
			thinking, call, result := part.GetThinking(), part.GetToolCall(), part.GetToolResult()
			s.addPiece(part.GetText(), part.GetOpaque(), thinking.GetText(), thinking.GetSignature(), thinking.GetEncrypted(),
				call.GetId(), call.GetName(), call.GetArguments().GetText(), result.GetCallId(), result.GetName(), result.GetText())
			s.addMedia(part.GetMedia())
			for _, media := range result.GetMedia() {
				s.addMedia(media)
			}
		}
	}
}

func (s *size) addPiece(texts ...string) {
	s.pieces++
	for _, text := range texts {
		s.bytes += int64(len(text))
	}
}

func (s *size) addMedia(media *modelv1.Media) {
	switch {
	case media == nil:
	case strings.HasPrefix(media.GetMimeType(), "image/"):
		s.images++
	case media.GetUrl() != "":
		s.pages, s.unbounded = s.pages+1, true
	case media.GetMimeType() == "application/pdf":
		s.pages += Pages(media.GetData())
	default:
		s.bytes += int64(len(media.GetData()))
	}
}
