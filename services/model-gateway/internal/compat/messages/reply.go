package messages

import (
	"crypto/rand"
	"encoding/json"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/modelhttp"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/dialect"
)

type object = dialect.Object

var stopReasons = map[modelv1.FinishReason]string{
	modelv1.FinishReason_FINISH_REASON_END:        "end_turn",
	modelv1.FinishReason_FINISH_REASON_TOOL_CALLS: "tool_use",
	modelv1.FinishReason_FINISH_REASON_LENGTH:     "max_tokens",
	modelv1.FinishReason_FINISH_REASON_REFUSAL:    "refusal",
}

// unopened is the index of a block that has not started.
const unopened = -1

// writer sends the envelope as the signature of one thinking block. The envelope is known only at
// the end, so that block stays open beside the text. A block after the text would be simpler, but
// clients take a message's last block for its answer.
type writer struct {
	id, model string
	// thinks is set when the client asked for thinking, and so expects a block of it.
	thinks                 bool
	blocks, thinking, text int
}

type deltaEvent struct {
	Type  string `json:"type"`
	Index int    `json:"index"`
	Delta delta  `json:"delta"`
}

type delta struct {
	Type        string `json:"type"`
	Text        string `json:"text,omitempty"`
	Thinking    string `json:"thinking,omitempty"`
	Signature   string `json:"signature,omitempty"`
	PartialJSON string `json:"partial_json,omitempty"`
}

func newWriter(model string, thinks bool) *writer {
	return &writer{id: "msg_" + rand.Text(), model: model, thinks: thinks, thinking: unopened, text: unopened}
}

// showsThinking reports whether an answer has a thinking block. A plain answer to a client that
// expects none goes without, since no provider needs its opaque values back.
func (w *writer) showsThinking(answer *dialect.Answer) bool {
	return answer.Envelope != "" && (w.thinks || answer.Thinking != "" || len(answer.Calls) > 0)
}

func (w *writer) Whole(answer *dialect.Answer) any {
	blocks := []object{}
	if w.showsThinking(answer) {
		blocks = append(blocks, thinkingBlock(answer.Thinking, answer.Envelope))
	}
	if answer.Text != "" {
		blocks = append(blocks, textBlock(answer.Text))
	}
	for _, call := range answer.Calls {
		blocks = append(blocks, toolBlock(call, input(call)))
	}
	return w.message(answer.Model, blocks, stopReasons[answer.Finish], answer.Usage)
}

func (w *writer) Begin(out *dialect.Events) {
	send(out, "message_start", object{"message": w.message(w.model, []object{}, nil, nil)})
}

func (w *writer) Thinking(out *dialect.Events, piece string) {
	w.openThinking(out)
	extend(out, w.thinking, delta{Type: "thinking_delta", Thinking: piece})
}

func (w *writer) Text(out *dialect.Events, piece string) {
	if w.text == unopened {
		if w.thinks {
			w.openThinking(out)
		}
		w.text = w.open(out, textBlock(""))
	}
	extend(out, w.text, delta{Type: "text_delta", Text: piece})
}

func (w *writer) KeepAlive(out *dialect.Events) { send(out, "ping", object{}) }

func (w *writer) End(out *dialect.Events, answer *dialect.Answer) {
	if w.showsThinking(answer) {
		w.openThinking(out)
		extend(out, w.thinking, delta{Type: "signature_delta", Signature: answer.Envelope})
	}
	for index := range w.blocks {
		send(out, "content_block_stop", object{"index": index})
	}
	for _, call := range answer.Calls {
		index := w.open(out, toolBlock(call, "{}"))
		extend(out, index, delta{Type: "input_json_delta", PartialJSON: input(call)})
		send(out, "content_block_stop", object{"index": index})
	}
	send(out, "message_delta", object{
		"delta": object{"stop_reason": stopReasons[answer.Finish], "stop_sequence": nil}, "usage": usage(answer.Usage),
	})
	send(out, "message_stop", object{})
}

func (w *writer) Fail(out *dialect.Events, failure *modelhttp.Error) {
	out.Add("error", failure.Body(modelhttp.Anthropic))
}

func (w *writer) openThinking(out *dialect.Events) {
	if w.thinking == unopened {
		w.thinking = w.open(out, thinkingBlock("", ""))
	}
}

func (w *writer) open(out *dialect.Events, block object) (index int) {
	send(out, "content_block_start", object{"index": w.blocks, "content_block": block})
	w.blocks++
	return w.blocks - 1
}

func (w *writer) message(model string, blocks []object, stopReason any, used *corev1.Usage) object {
	return object{
		"id": w.id, "type": "message", "role": "assistant", "model": model, "content": blocks,
		"stop_reason": stopReason, "stop_sequence": nil, "usage": usage(used),
	}
}

func send(out *dialect.Events, name string, event object) {
	event["type"] = name
	out.Add(name, event)
}

func extend(out *dialect.Events, index int, more delta) {
	const name = "content_block_delta"
	out.Add(name, &deltaEvent{name, index, more})
}

func textBlock(text string) object { return object{"type": "text", "text": text} }

func thinkingBlock(text, signature string) object {
	return object{"type": "thinking", "thinking": text, "signature": signature}
}

func toolBlock(call *modelv1.ToolCall, input string) object {
	return object{"type": "tool_use", "id": call.GetId(), "name": call.GetName(), "input": json.RawMessage(input)}
}

// usage counts as this API does, where input_tokens leaves out what a cache was used for.
func usage(used *corev1.Usage) object {
	return object{
		"input_tokens":                max(used.GetInputTokens()-used.GetCacheReadTokens()-used.GetCacheWriteTokens(), 0),
		"cache_read_input_tokens":     used.GetCacheReadTokens(),
		"cache_creation_input_tokens": used.GetCacheWriteTokens(),
		"output_tokens":               used.GetOutputTokens(),
	}
}
