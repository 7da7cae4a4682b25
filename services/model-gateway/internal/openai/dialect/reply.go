package dialect

import (
	"encoding/json"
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
	Prompt        int64        `json:"prompt_tokens"`
	Input         int64        `json:"input_tokens"`
	Completion    int64        `json:"completion_tokens"`
	Output        int64        `json:"output_tokens"`
	Total         int64        `json:"total_tokens"`
	PromptDetails cacheDetails `json:"prompt_tokens_details"`
	InputDetails  cacheDetails `json:"input_tokens_details"`
	// CacheHit is DeepSeek's.
	CacheHit int64 `json:"prompt_cache_hit_tokens"`
	// CacheRead and CacheCreation come from proxies for Anthropic.
	CacheRead     int64 `json:"cache_read_input_tokens"`
	CacheCreation int64 `json:"cache_creation_input_tokens"`
	// Cached is how some servers spell it outside the details.
	Cached int64 `json:"cached_tokens"`
}

type cacheDetails struct {
	Read     int64 `json:"cached_tokens"`
	Write    int64 `json:"cache_write_tokens"`
	Creation int64 `json:"cache_creation_tokens"`
}

// Update brings a call's usage up to date. Counts are totals so far, and a later event may hold zeros.
func (u *Usage) Update(usage *corev1.Usage) {
	usage.CacheReadTokens = max(usage.CacheReadTokens, u.PromptDetails.Read, u.InputDetails.Read, u.CacheHit, u.CacheRead, u.Cached)
	usage.CacheWriteTokens = max(usage.CacheWriteTokens, u.PromptDetails.Write, u.InputDetails.Write, u.PromptDetails.Creation, u.CacheCreation)
	input := max(u.Prompt, u.Input)
	// Some servers leave thinking out of the output's count, and have it only in the total.
	usage.OutputTokens = max(usage.OutputTokens, u.Completion, u.Output, u.Total-max(input, usage.InputTokens))
	// An input that is less than its cached part was counted without it.
	if cached := usage.CacheReadTokens + usage.CacheWriteTokens; input > 0 && input < cached {
		input += cached
	}
	usage.InputTokens = max(usage.InputTokens, input)
}
