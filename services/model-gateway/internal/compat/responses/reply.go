package responses

import (
	"cmp"
	"crypto/rand"
	"maps"
	"strconv"
	"time"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/dialect"
)

type object = dialect.Object

var incompleteReasons = map[modelv1.FinishReason]string{
	modelv1.FinishReason_FINISH_REASON_LENGTH:  "max_output_tokens",
	modelv1.FinishReason_FINISH_REASON_REFUSAL: "content_filter",
}

// writer gives an answer one reasoning item, one message and its calls.
type writer struct {
	id    string
	tools toolbox
	// unanswered is the response before it has any output.
	unanswered object

	sequence, items    int
	reasoning, message streamedItem
}

func newWriter(r *request, tools toolbox) *writer {
	id := rand.Text()
	return &writer{
		id: id, tools: tools,
		reasoning: streamedItem{id: "rs_" + id}, message: streamedItem{id: "msg_" + id},
		unanswered: object{
			"id": "resp_" + id, "object": "response", "created_at": time.Now().Unix(), "model": r.Model,
			"status": "in_progress", "output": []object{}, "error": nil, "incomplete_details": nil, "store": false,
			"tools": []object{}, "tool_choice": cmp.Or(r.ToolChoice.Text, "auto"),
			"parallel_tool_calls": r.ParallelToolCalls == nil || *r.ParallelToolCalls,
		},
	}
}

func (w *writer) Whole(answer *dialect.Answer) any {
	output := []object{}
	if answer.Envelope != "" {
		output = append(output, w.reasoningItem(answer))
	}
	if answer.Text != "" {
		output = append(output, w.messageItem(status(answer), textPart(answer.Text)))
	}
	for i := range answer.Calls {
		output = append(output, w.callItem(answer, i).item)
	}
	return w.response(answer, output)
}

func (w *writer) response(answer *dialect.Answer, output []object) object {
	response, used := maps.Clone(w.unanswered), answer.Usage
	response["model"], response["status"], response["output"] = answer.Model, status(answer), output
	if reason := incompleteReasons[answer.Finish]; reason != "" {
		response["incomplete_details"] = object{"reason": reason}
	}
	response["usage"] = object{
		"input_tokens": used.GetInputTokens(), "output_tokens": used.GetOutputTokens(),
		"total_tokens":         used.GetInputTokens() + used.GetOutputTokens(),
		"input_tokens_details": object{"cached_tokens": used.GetCacheReadTokens(), "cache_write_tokens": used.GetCacheWriteTokens()},
		// Clients require this count, which runmesh does not keep apart from the output's.
		"output_tokens_details": object{"reasoning_tokens": 0},
	}
	return response
}

func status(answer *dialect.Answer) string {
	if incompleteReasons[answer.Finish] != "" {
		return "incomplete"
	}
	return "completed"
}

func (w *writer) reasoningItem(answer *dialect.Answer) object {
	item := object{"type": "reasoning", "id": w.reasoning.id, "summary": []object{}}
	if answer.Thinking != "" {
		item["summary"] = []object{summaryPart(answer.Thinking)}
	}
	if answer.Envelope != "" {
		item["encrypted_content"] = answer.Envelope
	}
	return item
}

func (w *writer) messageItem(status string, parts ...object) object {
	return object{"type": "message", "id": w.message.id, "role": "assistant", "status": status, "content": append([]object{}, parts...)}
}

func (w *writer) callItem(answer *dialect.Answer, index int) callItem {
	return w.tools.callItem(w.id+strconv.Itoa(index), answer.Calls[index])
}

func textPart(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

func summaryPart(text string) object { return object{"type": "summary_text", "text": text} }
