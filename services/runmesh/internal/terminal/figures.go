package terminal

import (
	"fmt"
	"math"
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
	return Facts(tokens, Cost(usage))
}

// Cost writes what model calls cost, and nothing when they had no price.
func Cost(usage *corev1.Usage) string {
	if usage.GetCostUsd() == 0 {
		return ""
	}
	return Dollars(usage.GetCostUsd())
}

// Dollars writes four decimals, or up to nine where a small amount needs them for two digits.
func Dollars(amount float64) string {
	decimals := 4
	if amount >= 0.5e-9 {
		decimals = min(max(decimals, 1-int(math.Floor(math.Log10(amount)))), 9)
	}
	return fmt.Sprintf("$%.*f", decimals, amount)
}

// Facts joins the short facts that are not empty.
func Facts(facts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(facts), func(fact string) bool { return fact == "" }), " · ")
}
