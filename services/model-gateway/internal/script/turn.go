package script

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

const bytesPerToken = 4

// word is a word with the space after it, or the space that opens a text.
var word = regexp.MustCompile(`\S+\s*|\s+`)

// lines is a turn with its expressions evaluated.
type lines struct {
	thinking, text string
	calls          []renderedCall
	delay          time.Duration
}

type renderedCall struct {
	tool, arguments string
}

// render evaluates all of a turn before any of it is streamed.
func (t *turn) render(prompt *gatewayv1.Prompt) (lines, error) {
	variables, failedTool := read(prompt)
	var first error
	render := func(v value) string {
		text, err := v.render(variables)
		first = cmp.Or(first, err)
		return text
	}
	l := lines{thinking: render(t.thinking), text: render(t.text), delay: time.Duration(t.Delay)}
	for _, c := range t.Calls {
		l.calls = append(l.calls, renderedCall{c.Tool, render(c.with)})
	}
	if first != nil && failedTool != nil {
		// A script is written for the results that it expects, so this is most likely the cause.
		return l, fmt.Errorf("%w; the tool %s had failed with %.500q", first, failedTool.GetName(), failedTool.GetText())
	}
	return l, first
}

// read returns what a prompt gives expressions, and a result of the previous turn that is an error.
func read(prompt *gatewayv1.Prompt) (variables expr.Variables, failed *modelv1.ToolResult) {
	var system, user string
	var results []string
	for _, message := range prompt.GetMessages() {
		switch message.GetRole() {
		case modelv1.Role_ROLE_SYSTEM:
			system = provider.Text(message)
		case modelv1.Role_ROLE_ASSISTANT:
			results, failed = nil, nil
		case modelv1.Role_ROLE_TOOL:
			for _, part := range message.GetParts() {
				result := part.GetToolResult()
				parsed, err := jsontext.Compact(result.GetText())
				if err != nil {
					parsed = jsontext.Of(result.GetText())
				}
				if results = append(results, parsed); result.GetIsError() {
					failed = result
				}
			}
		default:
			user = provider.Text(message)
		}
	}
	return expr.Variables{
		"results": expr.FromJSON(jsontext.Array(results...)),
		"prompt":  expr.FromJSON(jsontext.Of(user)),
		"system":  expr.FromJSON(jsontext.Of(system)),
	}, failed
}

func (l lines) play(ctx context.Context, request provider.Request, live provider.Live) (*gatewayv1.Completion, error) {
	answer, reason := provider.NewAnswer(request, live), modelv1.FinishReason_FINISH_REASON_END
	limit := int64(cmp.Or(request.Options().GetMaxOutputTokens(), math.MaxInt32))
	if l.cut(limit * bytesPerToken) {
		reason = modelv1.FinishReason_FINISH_REASON_LENGTH
	}
	if err := l.stream(ctx, answer.AddThinking(), l.thinking); err != nil {
		return nil, err
	}
	if err := l.stream(ctx, answer.AddText(), l.text); err != nil {
		return nil, err
	}
	for _, c := range l.calls {
		answer.AddCall("", c.tool).Append(c.arguments)
	}
	completion := answer.Complete(reason, nil)
	completion.Usage = &corev1.Usage{
		InputTokens:  estimate(proto.Size(request.Prompt) - mediaSize(request.Prompt)),
		OutputTokens: min(estimate(proto.Size(completion.GetMessage())), limit),
	}
	return completion, nil
}

// cut ends a turn after a number of bytes, as an output limit would, and reports whether any was lost.
func (l *lines) cut(room int64) (lost bool) {
	fit := func(text *string) {
		size := int64(len(*text))
		if size > room {
			*text, lost = strings.ToValidUTF8((*text)[:room], ""), true
		}
		room = max(room-size, 0)
	}
	fit(&l.thinking)
	fit(&l.text)
	for i := range l.calls {
		if room == 0 {
			l.calls = l.calls[:i]
			return true
		}
		fit(&l.calls[i].arguments)
	}
	return lost
}

func (l lines) stream(ctx context.Context, part *provider.Part, text string) error {
	for i, piece := range word.FindAllString(text, -1) {
		if i > 0 && l.delay > 0 {
			select {
			case <-time.After(l.delay):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		part.Append(piece)
	}
	return ctx.Err()
}

// estimate guesses how many tokens a real model would count in a number of bytes.
func estimate(size int) int64 { return int64(size+bytesPerToken-1) / bytesPerToken }

// mediaSize is left out of the estimate, because no model counts an image by its bytes.
func mediaSize(prompt *gatewayv1.Prompt) (size int) {
	for _, message := range prompt.GetMessages() {
		for _, part := range message.GetParts() {
			size += len(part.GetMedia().GetData())
			for _, media := range part.GetToolResult().GetMedia() {
				size += len(media.GetData())
			}
		}
	}
	return size
}
