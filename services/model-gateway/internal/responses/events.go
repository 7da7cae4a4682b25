package responses

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai/dialect"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// event is one event of a stream. With no type it is a whole response.
type event struct {
	Type         string            `json:"type"`
	Index        *int              `json:"output_index"`
	ItemID       string            `json:"item_id"`
	SummaryIndex int               `json:"summary_index"`
	Delta        string            `json:"delta"`
	Arguments    dialect.Arguments `json:"arguments"`
	Item         item              `json:"item"`
	Response     response          `json:"response"`
	response
}

type response struct {
	Status     string        `json:"status"`
	Output     []item        `json:"output"`
	Usage      dialect.Usage `json:"usage"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
}

// itemOfDelta gives the type of item that each kind of delta adds to.
var itemOfDelta = map[string]string{
	"response.output_text.delta":             messageItem,
	"response.refusal.delta":                 messageItem,
	"response.reasoning_summary_text.delta":  reasoningItem,
	"response.reasoning_text.delta":          reasoningItem,
	"response.reasoning.delta":               reasoningItem,
	"response.function_call_arguments.delta": callItem,
}

// decoder reads a response. The endpoint has already caught the events that carry an error.
type decoder struct {
	output   output
	usage    *corev1.Usage
	reason   modelv1.FinishReason
	finished bool
}

func newDecoder(live provider.Live) *decoder {
	return &decoder{output: output{live: live}, usage: &corev1.Usage{}}
}

func (d *decoder) Decode(data []byte) error {
	if string(data) == "[DONE]" {
		return io.EOF
	}
	var e event
	err := json.Unmarshal(data, &e)
	// The events and items of hosted tools give some of the same names to other shapes.
	if _, misfit := errors.AsType[*json.UnmarshalTypeError](err); err != nil && (!misfit || itemOfDelta[e.Type] != "" || e.Item.known()) {
		return err
	}
	e.Response.Usage.Update(d.usage)
	switch e.Type {
	case "":
		e.Usage.Update(d.usage)
		return d.conclude(e.response)
	case "response.completed", "response.incomplete", "response.failed", "response.cancelled":
		if e.Type != "response.completed" || e.Response.Status == "" {
			e.Response.Status = strings.TrimPrefix(e.Type, "response.")
		}
		return d.conclude(e.Response)
	default:
		d.add(&e)
		return nil
	}
}

func (d *decoder) add(e *event) {
	about := item{Type: itemOfDelta[e.Type], thought: thought{ID: e.ItemID}}
	switch {
	case about.Type != "":
		d.output.open(about, e.Index).append(e.Delta)
		if e.Type == "response.refusal.delta" {
			d.reason = modelv1.FinishReason_FINISH_REASON_REFUSAL
		}
	case e.Type == "response.reasoning_summary_part.added" && e.SummaryIndex > 0:
		about.Type = reasoningItem
		d.output.open(about, e.Index).append(paragraphBreak)
	case e.Type == "response.function_call_arguments.done":
		about.Type, about.Arguments = callItem, e.Arguments
		if g := d.output.find(about, e.Index); g != nil {
			g.settle(about)
		}
	case e.Type == "response.output_item.added" && e.Item.known():
		d.output.announce(e.Item, e.Index)
	case e.Type == "response.output_item.done" && e.Item.known():
		d.output.finish(e.Item, e.Index)
	}
}

func (d *decoder) conclude(r response) error {
	switch {
	case r.Status == "failed", r.Status == "cancelled":
		return provider.Errorf(provider.Transient, "the server gave up in mid-answer, with the status %q", r.Status)
	case r.Status == "incomplete" && r.Incomplete.Reason == "content_filter":
		d.reason = modelv1.FinishReason_FINISH_REASON_REFUSAL
	case r.Status == "incomplete":
		d.reason = modelv1.FinishReason_FINISH_REASON_LENGTH
	case r.Status != "completed" && (r.Status != "" || r.Output == nil):
		return nil
	}
	d.output.conclude(r.Output)
	d.finished = true
	return io.EOF
}

func (d *decoder) Whole() bool { return d.finished }

// completion builds the answer only now, because an item's last word may differ from its deltas.
func (d *decoder) completion(request provider.Request) *gatewayv1.Completion {
	// llama.cpp calls a response completed even when the limit has cut it short.
	if limit := request.Options().GetMaxOutputTokens(); limit > 0 && d.usage.GetOutputTokens() >= int64(limit) {
		d.reason = cmp.Or(d.reason, modelv1.FinishReason_FINISH_REASON_LENGTH)
	}
	answer := provider.NewAnswer(request, alreadyTold{})
	reasoned := false
	for _, g := range d.output.items {
		if g.streamed.Len() == 0 {
			g.append(g.announced)
		}
		g.addTo(answer, reasoned)
		reasoned = reasoned || g.Encrypted != ""
		if g.refuses() {
			d.reason = modelv1.FinishReason_FINISH_REASON_REFUSAL
		}
	}
	return answer.Complete(d.reason, d.usage)
}

type alreadyTold struct{}

func (alreadyTold) Text(string)           {}
func (alreadyTold) Thinking(string)       {}
func (alreadyTold) ToolInput(int, string) {}
