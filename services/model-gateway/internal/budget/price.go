package budget

import (
	"math"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/model-gateway/internal/ledger"
)

const (
	nanosPerUSD = 1e9
	// nanosPerToken is what a token costs at one dollar for a million.
	nanosPerToken = nanosPerUSD / 1e6
	// mostTokens and mostNanos keep a wild count or price from overflowing an account.
	mostTokens, mostNanos = 1 << 32, 1e15
)

// Priced returns a provider's counts, made consistent, with their cost. The price may be nil.
func Priced(counts *corev1.Usage, price *config.Price) *corev1.Usage {
	sane := func(count int64) int64 { return min(max(count, 0), mostTokens) }
	read, written := sane(counts.GetCacheReadTokens()), sane(counts.GetCacheWriteTokens())
	usage := &corev1.Usage{
		InputTokens: max(sane(counts.GetInputTokens()), read+written), OutputTokens: sane(counts.GetOutputTokens()),
		CacheReadTokens: read, CacheWriteTokens: written,
	}
	if price != nil {
		cost := float64(usage.GetInputTokens()-read-written)*price.Input + float64(usage.GetOutputTokens())*price.Output +
			float64(read)*price.CacheRead + float64(written)*price.CacheWrite
		usage.CostUsd = math.Round(min(cost*nanosPerToken, mostNanos)) / nanosPerUSD
	}
	return usage
}

// atMost returns the dearest that some tokens can be at any of some prices.
func atMost(tokens int64, prices ...float64) ledger.Amount {
	amount := ledger.Amount{Tokens: tokens}
	for _, price := range prices {
		amount.NanoUSD = max(amount.NanoUSD, int64(math.Ceil(min(float64(tokens)*price*nanosPerToken, mostNanos))))
	}
	return amount
}

func nanos(usd float64) int64 {
	return int64(math.Round(min(usd*nanosPerUSD, ledger.Plenty)))
}

func dollars(nanos int64) float64 {
	return float64(nanos) / nanosPerUSD
}
