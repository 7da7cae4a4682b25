package chat

import (
	"crypto/rand"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/modelhttp"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/dialect"
)

var finishReasons = map[modelv1.FinishReason]string{
	modelv1.FinishReason_FINISH_REASON_END:        "stop",
	modelv1.FinishReason_FINISH_REASON_TOOL_CALLS: "tool_calls",
	modelv1.FinishReason_FINISH_REASON_LENGTH:     "length",
	modelv1.FinishReason_FINISH_REASON_REFUSAL:    "content_filter",
}

// reply is a whole completion, or a chunk of one.
type reply struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage,omitempty"`
}

type choice struct {
	Index        int     `json:"index"`
	Message      *said   `json:"message,omitempty"`
	Delta        *said   `json:"delta,omitempty"`
	FinishReason *string `json:"finish_reason"`
}

type said struct {
	Role string `json:"role,omitempty"`
	// Content is a string, or a nil *string for null.
	Content          any               `json:"content,omitempty"`
	ReasoningContent string            `json:"reasoning_content,omitempty"`
	ReasoningDetails []reasoningDetail `json:"reasoning_details,omitempty"`
	ToolCalls        []toolCall        `json:"tool_calls,omitempty"`
}

// reasoningDetail carries the envelope. OpenAI's own API has no field for one, and this is the
// field that clients of other compatible servers send back.
type reasoningDetail struct {
	Index int    `json:"index"`
	Type  string `json:"type"`
	Data  string `json:"data"`
}

type toolCall struct {
	Index    *int   `json:"index,omitempty"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type usage struct {
	PromptTokens     int64 `json:"prompt_tokens"`
	CompletionTokens int64 `json:"completion_tokens"`
	TotalTokens      int64 `json:"total_tokens"`
	Details          struct {
		CachedTokens     int64 `json:"cached_tokens"`
		CacheWriteTokens int64 `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
}

// writer uses one chunk and one delta for the whole stream.
type writer struct {
	chunk        reply
	delta        said
	includeUsage bool
}

func newWriter(model string, includeUsage bool) *writer {
	w := &writer{includeUsage: includeUsage}
	w.chunk = reply{
		ID: "chatcmpl-" + rand.Text(), Object: "chat.completion.chunk", Created: time.Now().Unix(), Model: model,
		Choices: []choice{{Delta: &w.delta}},
	}
	return w
}

func (w *writer) Whole(answer *dialect.Answer) any {
	message := closing(answer, false)
	message.Role, message.Content, message.ReasoningContent = "assistant", answer.Text, answer.Thinking
	if answer.Text == "" && len(answer.Calls) > 0 {
		message.Content = (*string)(nil)
	}
	return reply{
		ID: w.chunk.ID, Object: "chat.completion", Created: w.chunk.Created, Model: answer.Model,
		Choices: []choice{{Message: &message, FinishReason: new(finishReasons[answer.Finish])}}, Usage: usageOf(answer.Usage),
	}
}

func (w *writer) Begin(out *dialect.Events)              { w.send(out, said{Role: "assistant", Content: ""}) }
func (w *writer) Text(out *dialect.Events, piece string) { w.send(out, said{Content: piece}) }
func (w *writer) KeepAlive(out *dialect.Events)          { out.WriteString(": keep-alive\n\n") }

func (w *writer) Thinking(out *dialect.Events, piece string) {
	w.send(out, said{ReasoningContent: piece})
}

func (w *writer) End(out *dialect.Events, answer *dialect.Answer) {
	w.chunk.Model = answer.Model
	if answer.Envelope != "" || len(answer.Calls) > 0 {
		w.send(out, closing(answer, true))
	}
	w.chunk.Choices[0].FinishReason = new(finishReasons[answer.Finish])
	w.send(out, said{})
	if w.includeUsage {
		w.chunk.Choices, w.chunk.Usage = []choice{}, usageOf(answer.Usage)
		out.Add("", &w.chunk)
	}
	out.WriteString("data: [DONE]\n\n")
}

func (w *writer) Fail(out *dialect.Events, failure *modelhttp.Error) {
	out.Add("", failure.Body(modelhttp.OpenAI))
}

func (w *writer) send(out *dialect.Events, delta said) {
	w.delta = delta
	out.Add("", &w.chunk)
}

// closing returns the parts of a message that are not streamed.
func closing(answer *dialect.Answer, indexed bool) said {
	var message said
	if answer.Envelope != "" {
		message.ReasoningDetails = []reasoningDetail{{Type: "reasoning.encrypted", Data: answer.Envelope}}
	}
	for i, made := range answer.Calls {
		call := toolCall{ID: made.GetId(), Type: "function"}
		call.Function.Name, call.Function.Arguments = made.GetName(), dialect.Arguments(made)
		if indexed {
			call.Index = &i
		}
		message.ToolCalls = append(message.ToolCalls, call)
	}
	return message
}

func usageOf(used *corev1.Usage) *usage {
	u := &usage{PromptTokens: used.GetInputTokens(), CompletionTokens: used.GetOutputTokens()}
	u.TotalTokens = u.PromptTokens + u.CompletionTokens
	u.Details.CachedTokens, u.Details.CacheWriteTokens = used.GetCacheReadTokens(), used.GetCacheWriteTokens()
	return u
}
