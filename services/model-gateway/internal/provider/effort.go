package provider

import (
	"slices"

	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
)

// NoEffort is the effort that turns thinking off.
const NoEffort = "none"

var (
	efforts = []string{NoEffort, "minimal", "low", "medium", "high", "xhigh", "max"}
	// effortTokens has the tokens of thinking that each of the efforts stands for.
	effortTokens = []int32{0, 1024, 2048, 8192, 16384, 32768, 65536}
)

// Effort returns how much a model is to think as an effort, or "" if that is left to the model.
// A number of tokens becomes the least effort that covers it.
func Effort(thinking *gatewayv1.Thinking) string {
	if thinking.GetEffort() != "" || thinking.GetTokens() <= 0 {
		return thinking.GetEffort()
	}
	i, _ := slices.BinarySearch(effortTokens, thinking.GetTokens())
	return efforts[min(i, len(efforts)-1)]
}

// ThinkingTokens returns how much a model is to think in tokens. It is 0 if Effort is "" or NoEffort.
func ThinkingTokens(thinking *gatewayv1.Thinking) int32 {
	if i := slices.Index(efforts, thinking.GetEffort()); i >= 0 {
		return effortTokens[i]
	}
	return max(thinking.GetTokens(), 0)
}

// NearestEffort returns the greatest offered effort that is no more than the one wanted, or else
// the least. The offered ones are in rising order.
func NearestEffort(wanted string, offered ...string) string {
	for _, effort := range slices.Backward(offered) {
		if slices.Index(efforts, effort) <= slices.Index(efforts, wanted) {
			return effort
		}
	}
	return offered[0]
}

// ThinkingWithin returns ThinkingTokens under an output limit, which thinking counts toward. Unless
// the caller gave a number that fits, a quarter of the limit is kept for the answer. A limit of 0 is none.
func ThinkingWithin(thinking *gatewayv1.Thinking, limit int32) int32 {
	tokens := ThinkingTokens(thinking)
	if limit == 0 || thinking.GetEffort() == "" && tokens < limit {
		return tokens
	}
	return min(tokens, limit/4*3)
}
