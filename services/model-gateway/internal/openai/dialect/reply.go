package dialect

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
)

// Arguments is JSON text, which some servers send as the value itself and not in a string.
type Arguments string

// UnmarshalJSON implements json.Unmarshaler.
func (a *Arguments) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || string(data) == "null" {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = Arguments(strings.ToValidUTF8(string(data), "\ufffd"))
	return nil
}

// Usage is a count of tokens in any server's spelling.
type Usage struct {
	Prompt        Count        `json:"prompt_tokens"`
	Input         Count        `json:"input_tokens"`
	Completion    Count        `json:"completion_tokens"`
	Output        Count        `json:"output_tokens"`
	Total         Count        `json:"total_tokens"`
	PromptDetails cacheDetails `json:"prompt_tokens_details"`
	InputDetails  cacheDetails `json:"input_tokens_details"`
	// CacheHit is DeepSeek's.
	CacheHit Count `json:"prompt_cache_hit_tokens"`
	// CacheRead and CacheCreation come from proxies for Anthropic.
	CacheRead     Count `json:"cache_read_input_tokens"`
	CacheCreation Count `json:"cache_creation_input_tokens"`
	// Cached is how some servers spell it outside the details.
	Cached Count `json:"cached_tokens"`
}

type cacheDetails struct {
	Read     Count `json:"cached_tokens"`
	Write    Count `json:"cache_write_tokens"`
	Creation Count `json:"cache_creation_tokens"`
}

// Count is a number of tokens, which some servers write like 5.0 or "5". One that cannot be read
// is as good as missing, and no reason to lose the answer.
type Count int64

// UnmarshalJSON implements json.Unmarshaler.
func (c *Count) UnmarshalJSON(data []byte) error {
	if number, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64); err == nil && number > 0 {
		*c = Count(min(number, math.MaxUint32))
	}
	return nil
}

// Update brings a call's usage up to date. Counts are totals so far, and a later event may hold zeros.
func (u *Usage) Update(usage *corev1.Usage) {
	usage.CacheReadTokens = max(usage.CacheReadTokens, int64(max(u.PromptDetails.Read, u.InputDetails.Read, u.CacheHit, u.CacheRead, u.Cached)))
	usage.CacheWriteTokens = max(usage.CacheWriteTokens, int64(max(u.PromptDetails.Write, u.InputDetails.Write, u.PromptDetails.Creation, u.CacheCreation)))
	input := int64(max(u.Prompt, u.Input))
	// Some servers leave thinking out of the output's count, and have it only in the total.
	usage.OutputTokens = max(usage.OutputTokens, int64(max(u.Completion, u.Output)), int64(u.Total)-max(input, usage.InputTokens))
	// An input that is less than its cached part was counted without it.
	if cached := usage.CacheReadTokens + usage.CacheWriteTokens; input > 0 && input < cached {
		input += cached
	}
	usage.InputTokens = max(usage.InputTokens, input)
}
