package responses

import (
	"cmp"
	"maps"

	"github.com/runmesh/runmesh/services/internal/modelhttp"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/dialect"
)

// streamedItem is an item that grows. It stays open until the end, when the envelope is known.
type streamedItem struct {
	id    string
	open  bool
	index int
}

// deltaEvent is more of a message or of a summary. Each has one part.
type deltaEvent struct {
	Type         string     `json:"type"`
	Sequence     int        `json:"sequence_number"`
	ItemID       string     `json:"item_id"`
	OutputIndex  int        `json:"output_index"`
	ContentIndex *int       `json:"content_index,omitzero"`
	SummaryIndex *int       `json:"summary_index,omitzero"`
	Delta        string     `json:"delta"`
	Logprobs     []struct{} `json:"logprobs,omitzero"`
}

var onlyPart = new(0)

func (w *writer) Begin(out *dialect.Events) {
	w.send(out, "response.created", object{"response": w.unanswered})
	w.KeepAlive(out)
}

// KeepAlive sends an event, because clients that time a silence do not count comments.
func (w *writer) KeepAlive(out *dialect.Events) {
	w.send(out, "response.in_progress", object{"response": w.unanswered})
}

func (w *writer) Thinking(out *dialect.Events, piece string) {
	if !w.reasoning.open {
		w.open(out, &w.reasoning, w.reasoningItem(&dialect.Answer{}))
		w.about(out, w.reasoning, "response.reasoning_summary_part.added", object{"summary_index": 0, "part": summaryPart("")})
	}
	w.extend(out, w.reasoning, deltaEvent{Type: "response.reasoning_summary_text.delta", SummaryIndex: onlyPart, Delta: piece})
}

func (w *writer) Text(out *dialect.Events, piece string) {
	if !w.message.open {
		w.open(out, &w.message, w.messageItem("in_progress"))
		w.about(out, w.message, "response.content_part.added", object{"content_index": 0, "part": textPart("")})
	}
	w.extend(out, w.message, deltaEvent{Type: "response.output_text.delta", ContentIndex: onlyPart, Delta: piece, Logprobs: []struct{}{}})
}

func (w *writer) End(out *dialect.Events, answer *dialect.Answer) {
	if answer.Envelope != "" && !w.reasoning.open {
		w.open(out, &w.reasoning, w.reasoningItem(&dialect.Answer{}))
	}
	output := make([]object, w.items)
	for index := range output {
		if w.reasoning.open && w.reasoning.index == index {
			output[index] = w.endReasoning(out, answer)
		} else {
			output[index] = w.endMessage(out, answer)
		}
		w.send(out, "response.output_item.done", object{"output_index": index, "item": output[index]})
	}
	for i := range answer.Calls {
		call := w.callItem(answer, i)
		w.sendCall(out, call)
		output = append(output, call.item)
	}
	w.send(out, "response."+status(answer), object{"response": w.response(answer, output)})
}

// Fail tells it both ways: the openai package raises on the first event, and other clients wait
// for the second.
func (w *writer) Fail(out *dialect.Events, failure *modelhttp.Error) {
	code := cmp.Or(failure.Code, "server_error")
	event := failure.Body(modelhttp.OpenAI)
	event["code"], event["message"], event["param"] = code, failure.Message, nil
	w.send(out, "error", event)

	response := maps.Clone(w.unanswered)
	response["status"], response["error"] = "failed", object{"code": code, "message": failure.Message}
	w.send(out, "response.failed", object{"response": response})
}

func (w *writer) endReasoning(out *dialect.Events, answer *dialect.Answer) object {
	if answer.Thinking != "" {
		w.about(out, w.reasoning, "response.reasoning_summary_text.done", object{"summary_index": 0, "text": answer.Thinking})
		w.about(out, w.reasoning, "response.reasoning_summary_part.done", object{"summary_index": 0, "part": summaryPart(answer.Thinking)})
	}
	return w.reasoningItem(answer)
}

func (w *writer) endMessage(out *dialect.Events, answer *dialect.Answer) object {
	w.about(out, w.message, "response.output_text.done", object{"content_index": 0, "text": answer.Text, "logprobs": []object{}})
	w.about(out, w.message, "response.content_part.done", object{"content_index": 0, "part": textPart(answer.Text)})
	return w.messageItem(status(answer), textPart(answer.Text))
}

func (w *writer) sendCall(out *dialect.Events, call callItem) {
	var place streamedItem
	place.id, _ = call.item["id"].(string)
	empty, input := maps.Clone(call.item), call.item[call.field]
	empty["status"], empty[call.field] = "in_progress", ""
	w.open(out, &place, empty)
	w.about(out, place, call.events+".delta", object{"delta": input})
	w.about(out, place, call.events+".done", object{"name": call.item["name"], call.field: input})
	w.send(out, "response.output_item.done", object{"output_index": place.index, "item": call.item})
}

func (w *writer) open(out *dialect.Events, place *streamedItem, item object) {
	place.open, place.index = true, w.items
	w.items++
	w.send(out, "response.output_item.added", object{"output_index": place.index, "item": item})
}

func (w *writer) about(out *dialect.Events, place streamedItem, name string, event object) {
	event["item_id"], event["output_index"] = place.id, place.index
	w.send(out, name, event)
}

func (w *writer) extend(out *dialect.Events, place streamedItem, event deltaEvent) {
	event.ItemID, event.OutputIndex, event.Sequence = place.id, place.index, w.sequence
	w.sequence++
	out.Add(event.Type, &event)
}

func (w *writer) send(out *dialect.Events, name string, event object) {
	event["type"], event["sequence_number"] = name, w.sequence
	w.sequence++
	out.Add(name, event)
}
