package responses_test

import (
	"fmt"
	"strings"
	"testing"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
	"github.com/runmesh/runmesh/services/model-gateway/internal/responses"
)

const usage = `{"input_tokens":100,"output_tokens":7,"total_tokens":107,"input_tokens_details":{"cached_tokens":60,"cache_write_tokens":30}}`

// noIndex is the index of an event that has none.
const noIndex = -1

var format = pt.Format{
	New: responses.New,
	Stream: func(turn pt.Turn) (content, finish, end []string) {
		counts := map[pt.UsagePlace]string{pt.UsageFirst: "null", pt.UsageLast: "null"}
		counts[turn.Usage] = usage
		content = []string{event("created", noIndex, `"response":{"status":"in_progress","output":[],"error":null,"usage":`+counts[pt.UsageFirst]+`}`)}
		for i, item := range items(turn) {
			content = append(content, added(i, item.empty))
			for _, piece := range item.pieces {
				content = append(content, delta(item.delta, i, item.id, piece))
			}
			content = append(content, done(i, item.whole))
		}
		return content, []string{event(status(turn), noIndex, `"response":`+response(turn, counts[pt.UsageLast]))}, nil
	},
	Whole: func(turn pt.Turn) string { return response(turn, usage) },
	Error: func(kind, message string) string {
		return fmt.Sprintf(`{"error":{"message":%q,"type":%q,"param":null,"code":null}}`, message, kind)
	},
}

var incomplete = map[modelv1.FinishReason]string{pt.Length: "max_output_tokens", pt.Refusal: "content_filter"}

func TestConformance(t *testing.T) { pt.Run(t, format) }

type streamedItem struct {
	id, delta, empty, whole string
	pieces                  []string
}

func items(turn pt.Turn) (all []streamedItem) {
	if turn.Thinking != nil {
		whole := reasoning("rs_1", turn.Opaque, strings.Join(turn.Thinking, ""))
		all = append(all, streamedItem{"rs_1", "reasoning_summary_text", reasoning("rs_1", ""), whole, turn.Thinking})
	}
	if turn.Text != nil {
		all = append(all, streamedItem{"msg_1", "output_text", message("msg_1", ""), message("msg_1", strings.Join(turn.Text, "")), turn.Text})
	}
	for i, c := range turn.Calls {
		id := fmt.Sprint("fc_", i)
		all = append(all, streamedItem{id, arguments, call(id, c.ID, c.Name, ""), call(id, c.ID, c.Name, strings.Join(c.Arguments, "")), c.Arguments})
	}
	return all
}

func status(turn pt.Turn) string {
	if incomplete[turn.Reason] != "" {
		return "incomplete"
	}
	return "completed"
}

func response(turn pt.Turn, usage string) string {
	var output []string
	for _, item := range items(turn) {
		output = append(output, item.whole)
	}
	return fmt.Sprintf(`{"object":"response","status":%q,"incomplete_details":{"reason":%q},"error":null,"output":%s,"usage":%s}`,
		status(turn), incomplete[turn.Reason], jsontext.Array(output...), usage)
}

func reasoning(id, encrypted string, summary ...string) string {
	for i, text := range summary {
		summary[i] = `{"type":"summary_text","text":` + jsontext.Of(text) + `}`
	}
	return fmt.Sprintf(`{"type":"reasoning","id":%q,"summary":%s,"encrypted_content":%s}`, id, jsontext.Array(summary...), jsontext.Of(encrypted))
}

func message(id, text string) string {
	return fmt.Sprintf(`{"type":"message","role":"assistant","id":%q,"content":[{"type":"output_text","text":%s,"annotations":[]}]}`, id, jsontext.Of(text))
}

func call(id, callID, name, arguments string) string {
	return fmt.Sprintf(`{"type":"function_call","id":%q,"call_id":%q,"name":%q,"arguments":%q}`, id, callID, name, arguments)
}

func event(kind string, index int, fields string) string {
	if index != noIndex {
		fields += fmt.Sprintf(`,"output_index":%d`, index)
	}
	return fmt.Sprintf("event: response.%s\ndata: {\"type\":\"response.%[1]s\",%s}\n\n", kind, fields)
}

const arguments = "function_call_arguments"

func added(index int, item string) string { return event("output_item.added", index, `"item":`+item) }

func done(index int, item string) string { return event("output_item.done", index, `"item":`+item) }

func delta(kind string, index int, id, piece string) string {
	return event(kind+".delta", index, fmt.Sprintf(`"item_id":%q,"delta":%s`, id, jsontext.Of(piece)))
}

func completed(output ...string) string {
	return event("completed", noIndex, `"response":{"status":"completed","output":`+jsontext.Array(output...)+`}`)
}
