package gemini

import (
	"cmp"
	"encoding/json"
	"io"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// chunk is one event of a stream, or a whole response.
type chunk struct {
	Candidates []candidate `json:"candidates"`
	Feedback   struct {
		BlockReason string `json:"blockReason"`
	} `json:"promptFeedback"`
	Usage usage `json:"usageMetadata"`
}

type candidate struct {
	Index         int     `json:"index"`
	Content       content `json:"content"`
	FinishReason  string  `json:"finishReason"`
	FinishMessage string  `json:"finishMessage"`
}

type usage struct {
	// Prompt includes Cached, while Candidates leaves out Thoughts.
	Prompt     int64 `json:"promptTokenCount"`
	Cached     int64 `json:"cachedContentTokenCount"`
	ToolPrompt int64 `json:"toolUsePromptTokenCount"`
	Candidates int64 `json:"candidatesTokenCount"`
	Thoughts   int64 `json:"thoughtsTokenCount"`
}

type decoder struct {
	answer *provider.Answer
	// run is the text, or the thought, that the next piece of the same kind continues.
	run     *provider.Part
	thought bool
	usage   usage
	reason  modelv1.FinishReason
}

func newDecoder(request provider.Request, live provider.Live) *decoder {
	return &decoder{answer: provider.NewAnswer(request, live)}
}

// Decode reads on after a finish reason, because usage and even text may follow one.
func (d *decoder) Decode(data []byte) error {
	// The API has no such event, but proxies add it.
	if string(data) == "[DONE]" {
		return io.EOF
	}
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return err
	}
	d.usage = usage{
		cmp.Or(c.Usage.Prompt, d.usage.Prompt), cmp.Or(c.Usage.Cached, d.usage.Cached), cmp.Or(c.Usage.ToolPrompt, d.usage.ToolPrompt),
		cmp.Or(c.Usage.Candidates, d.usage.Candidates), cmp.Or(c.Usage.Thoughts, d.usage.Thoughts),
	}
	if c.Feedback.BlockReason != "" {
		d.reason = modelv1.FinishReason_FINISH_REASON_REFUSAL
	}
	if len(c.Candidates) == 0 || c.Candidates[0].Index != 0 {
		return nil
	}
	for _, p := range c.Candidates[0].Content.Parts {
		d.add(p)
	}
	return d.finish(c.Candidates[0])
}

func (d *decoder) Whole() bool { return d.reason != modelv1.FinishReason_FINISH_REASON_UNSPECIFIED }

func (d *decoder) completion() *gatewayv1.Completion {
	return d.answer.Complete(d.reason, &corev1.Usage{
		InputTokens:     d.usage.Prompt + d.usage.ToolPrompt,
		OutputTokens:    d.usage.Candidates + d.usage.Thoughts,
		CacheReadTokens: d.usage.Cached,
	})
}

// add joins pieces into the parts that a whole response would have, with at most one signature each.
func (d *decoder) add(p part) {
	text := *cmp.Or(p.Text, new(""))
	if p.Call != nil {
		arguments := strings.ToValidUTF8(string(p.Call.Args), "\ufffd")
		if arguments == "" || arguments == "null" {
			arguments = "{}"
		}
		call := d.answer.AddCall(p.Call.ID, p.Call.Name)
		call.Append(arguments)
		call.Opaque, d.run = p.Signature, nil
		return
	}
	if text == "" && p.Signature == "" {
		return
	}
	if d.run == nil || d.thought != p.Thought || p.Signature != "" && d.run.Opaque != "" {
		if d.thought = p.Thought; p.Thought {
			d.run = d.answer.AddThinking()
		} else {
			d.run = d.answer.AddText()
		}
	}
	d.run.Append(text)
	d.run.Opaque = cmp.Or(p.Signature, d.run.Opaque)
}

// finish fails the answers that end with a 200 and are no answer. The many other reasons are filters.
func (d *decoder) finish(c candidate) error {
	failed := func(class provider.Class) error {
		return provider.Errorf(class, "the model stopped with %s and no usable answer: %.300q", c.FinishReason, c.FinishMessage)
	}
	switch c.FinishReason {
	case "", "FINISH_REASON_UNSPECIFIED":
	case "STOP":
		d.reason = modelv1.FinishReason_FINISH_REASON_END
	case "MAX_TOKENS", "CONTINUATION":
		d.reason = modelv1.FinishReason_FINISH_REASON_LENGTH
	case "MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "OTHER":
		return failed(provider.Transient)
	case "MISSING_THOUGHT_SIGNATURE":
		return failed(provider.BadRequest)
	default:
		d.reason = modelv1.FinishReason_FINISH_REASON_REFUSAL
	}
	return nil
}
