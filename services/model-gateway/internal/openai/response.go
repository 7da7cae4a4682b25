package openai

import (
	"encoding/json"
	"io"
	"reflect"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/openai/dialect"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// chunk is one event of a stream, or a whole completion.
type chunk struct {
	Choices []struct {
		Delta        *delta `json:"delta"`
		Message      *delta `json:"message"`
		FinishReason string `json:"finish_reason"`
	} `json:"choices"`
	Usage dialect.Usage `json:"usage"`
	// Timings are llama.cpp's, whose older versions count cached tokens nowhere else.
	Timings struct {
		Cached dialect.Count `json:"cache_n"`
	} `json:"timings"`
}

type delta struct {
	Content content `json:"content"`
	Refusal string  `json:"refusal"`
	reasoning
	ToolCalls []fragment `json:"tool_calls"`
	Extra     extra      `json:"extra_content"`
}

// content is text, which some servers send as a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct {
		Text content `json:"text"`
	}
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		*c += part.Text
	}
	return err
}

type decoder struct {
	answer   *provider.Answer
	thoughts thoughts
	text     *provider.Part
	calls    calls
	usage    *corev1.Usage
	reason   modelv1.FinishReason
	// started is set by the first choice, and finished by any sign that there will be no more.
	started, finished bool
}

func newDecoder(request provider.Request, live provider.Live) *decoder {
	answer := provider.NewAnswer(request, live)
	return &decoder{answer: answer, thoughts: thoughts{answer: answer}, calls: newCalls(answer), usage: &corev1.Usage{}}
}

func (d *decoder) Decode(data []byte) error {
	if string(data) == "[DONE]" {
		d.finished = true
		return io.EOF
	}
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return err
	}
	c.Usage.Cached = max(c.Usage.Cached, c.Timings.Cached)
	c.Usage.Update(d.usage)
	if len(c.Choices) == 0 {
		return nil
	}
	choice := c.Choices[0]
	switch {
	case choice.Delta != nil && (choice.Message == nil || d.started || !reflect.ValueOf(*choice.Delta).IsZero()):
		d.add(choice.Delta)
	case choice.Message != nil && !d.started:
		for i := range choice.Message.ToolCalls {
			choice.Message.ToolCalls[i].Index = new(i)
		}
		d.add(choice.Message)
		d.finished = true
	}
	d.started = true
	return d.finish(choice.FinishReason)
}

func (d *decoder) Whole() bool { return d.started && d.finished }

func (d *decoder) completion() *gatewayv1.Completion {
	d.thoughts.finish()
	return d.answer.Complete(d.reason, d.usage)
}

func (d *decoder) add(delta *delta) {
	d.thoughts.add(delta.reasoning)
	if text := string(delta.Content) + delta.Refusal; text != "" || delta.Extra != "" {
		if d.text == nil {
			d.text = d.answer.AddText()
		}
		d.text.Append(text)
		delta.Extra.attachTo(d.text)
	}
	if delta.Refusal != "" {
		d.reason = modelv1.FinishReason_FINISH_REASON_REFUSAL
	}
	for _, fragment := range delta.ToolCalls {
		d.calls.add(fragment)
	}
}

func (d *decoder) finish(reason string) error {
	switch reason {
	case "":
		return nil
	case "error", "abort", "insufficient_system_resource":
		return provider.Errorf(provider.Transient, "the server gave up in mid-answer, with the finish reason %q", reason)
	case "length", "model_length":
		d.reason = modelv1.FinishReason_FINISH_REASON_LENGTH
	case "content_filter":
		d.reason = modelv1.FinishReason_FINISH_REASON_REFUSAL
	}
	d.finished = true
	return nil
}
