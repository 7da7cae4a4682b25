package anthropic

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

// event is one event of a stream, or a whole message.
type event struct {
	Type string `json:"type"`
	reply
	Message      reply `json:"message"`
	Index        int   `json:"index"`
	ContentBlock block `json:"content_block"`
	Delta        delta `json:"delta"`
}

type reply struct {
	Content    []block `json:"content"`
	StopReason string  `json:"stop_reason"`
	Usage      usage   `json:"usage"`
}

type delta struct {
	Text        string `json:"text"`
	Thinking    string `json:"thinking"`
	Signature   string `json:"signature"`
	PartialJSON string `json:"partial_json"`
	StopReason  string `json:"stop_reason"`
}

type usage struct {
	// Input leaves out the tokens that were read from or written to the cache.
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
}

type decoder struct {
	answer *provider.Answer
	// blocks has the latest block at each index. One of a type that we do not know is nil.
	blocks map[int]*provider.Part
	usage  usage
	reason modelv1.FinishReason
	whole  bool
}

func newDecoder(request provider.Request, live provider.Live) *decoder {
	return &decoder{answer: provider.NewAnswer(request, live), blocks: map[int]*provider.Part{}}
}

// Decode passes over events of other types, because the API may add new ones at any time.
func (d *decoder) Decode(data []byte) error {
	var e event
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	switch e.Type {
	case "message_start":
		return d.take(e.Message)
	case "content_block_start":
		d.blocks[e.Index] = d.start(e.ContentBlock)
	case "content_block_delta":
		part, started := d.blocks[e.Index]
		if !started {
			return provider.Errorf(provider.Transient, "the stream continued block %d, which it had not started", e.Index)
		}
		if part != nil {
			part.Append(e.Delta.Text + e.Delta.Thinking + e.Delta.PartialJSON)
			part.Signature = cmp.Or(e.Delta.Signature, part.Signature)
		}
	case "message_delta":
		return d.take(reply{StopReason: e.Delta.StopReason, Usage: e.Usage})
	case "message", "message_stop":
		d.whole = true
		return cmp.Or(d.take(e.reply), io.EOF)
	}
	return nil
}

func (d *decoder) Whole() bool { return d.whole }

func (d *decoder) completion() *gatewayv1.Completion {
	return d.answer.Complete(d.reason, &corev1.Usage{
		InputTokens:      d.usage.Input + d.usage.CacheRead + d.usage.CacheWrite,
		OutputTokens:     d.usage.Output,
		CacheReadTokens:  d.usage.CacheRead,
		CacheWriteTokens: d.usage.CacheWrite,
	})
}

func (d *decoder) take(r reply) error {
	for _, b := range r.Content {
		d.start(b)
	}
	// A count replaces the one before it, and one that is left out is unchanged.
	replace := func(count *int64, latest int64) {
		if latest > 0 {
			*count = latest
		}
	}
	replace(&d.usage.Input, r.Usage.Input)
	replace(&d.usage.Output, r.Usage.Output)
	replace(&d.usage.CacheRead, r.Usage.CacheRead)
	replace(&d.usage.CacheWrite, r.Usage.CacheWrite)

	switch r.StopReason {
	case "":
		return nil
	case "schema_enforcement_failed":
		return provider.Errorf(provider.Transient, "the model's answer did not fit the schema, and the provider withdrew it")
	case "max_tokens", "model_context_window_exceeded":
		d.reason = modelv1.FinishReason_FINISH_REASON_LENGTH
	case "refusal":
		d.reason = modelv1.FinishReason_FINISH_REASON_REFUSAL
	}
	d.whole = true
	return nil
}

// start adds a block with the content that it already has.
func (d *decoder) start(b block) *provider.Part {
	var part *provider.Part
	switch b.Type {
	case "text":
		part = d.answer.AddText()
		part.Append(b.Text)
	case "thinking", "redacted_thinking":
		part = d.answer.AddThinking()
		part.Signature, part.Encrypted = b.Signature, b.Data
		if b.Thinking != nil {
			part.Append(*b.Thinking)
		}
	case "tool_use":
		part = d.answer.AddCall(b.ID, b.Name)
		// A stream opens each call with an empty input, which its deltas replace.
		if input := strings.Join(strings.Fields(string(b.Input)), ""); input != "{}" && input != "null" && input != `""` {
			part.Append(strings.ToValidUTF8(string(b.Input), "\ufffd"))
		}
	}
	return part
}
