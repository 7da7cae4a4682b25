package terminal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
)

// Duration writes a length of time with no more digits than a person takes in.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = max(d, 0); {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Truncate(time.Second/10).Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	case d < day:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	default:
		return fmt.Sprintf("%dd%02dh", d/day, d%day/time.Hour)
	}
}

// Usage writes what model calls consumed, and nothing when there were none.
func Usage(usage *corev1.Usage) string {
	if usage.GetInputTokens()+usage.GetOutputTokens() == 0 {
		return ""
	}
	tokens := fmt.Sprintf("%s tokens in, %s out", humanize.Comma(usage.GetInputTokens()), humanize.Comma(usage.GetOutputTokens()))
	if usage.GetCostUsd() == 0 {
		return tokens
	}
	return Facts(tokens, fmt.Sprintf("$%.4f", usage.GetCostUsd()))
}

// Facts joins the short facts that are not empty.
func Facts(facts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(facts), func(fact string) bool { return fact == "" }), " · ")
}
