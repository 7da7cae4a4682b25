package endpoint

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// longestWait keeps a wild Retry-After from parking a run for good.
const longestWait = 24 * time.Hour

// retryAfter reads how long a provider asks us to wait, from the most exact form that it uses.
func retryAfter(status int, header http.Header, report report) time.Duration {
	// Dates are by the provider's clock, so we count from its own idea of now.
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	wait := cmp.Or(
		count(header.Get("Retry-After-Ms"), time.Millisecond),
		count(header.Get("X-Ms-Retry-After-Ms"), time.Millisecond),
		until(header.Get("Retry-After"), now),
		report.wait,
	)
	if wait == 0 && status == http.StatusTooManyRequests {
		wait = untilReset(header, now)
	}
	return min(wait, longestWait)
}

// untilReset returns when the last of the limits that are used up starts afresh. OpenAI pairs
// x-ratelimit-remaining-NAME with x-ratelimit-reset-NAME, and Anthropic pairs
// anthropic-ratelimit-NAME-remaining with anthropic-ratelimit-NAME-reset.
func untilReset(header http.Header, now time.Time) time.Duration {
	var wait time.Duration
	for name := range header {
		if strings.Contains(name, "Ratelimit-") && strings.Contains(name, "-Remaining") && header.Get(name) == "0" {
			wait = max(wait, until(header.Get(strings.Replace(name, "-Remaining", "-Reset", 1)), now))
		}
	}
	return wait
}

// until reads seconds, a duration like 6m0s, a date or a Unix time. Anything else, or the past, is 0.
func until(value string, now time.Time) time.Duration {
	if wait, err := time.ParseDuration(value); err == nil {
		return max(wait, 0)
	}
	at, err := http.ParseTime(value)
	if err != nil {
		at, err = time.Parse(time.RFC3339, value)
	}
	// Nobody means a wait of thirty years.
	switch number, _ := strconv.ParseInt(value, 10, 64); {
	case number > 1e12:
		at = time.UnixMilli(number)
	case number > 1e9:
		at = time.Unix(number, 0)
	case err != nil:
		return count(value, time.Second)
	}
	return max(at.Sub(now), 0)
}

// count reads a number of units, which may have a fraction. Anything else is 0.
func count(value string, unit time.Duration) time.Duration {
	if number, err := strconv.ParseFloat(value, 64); err == nil && number > 0 {
		return time.Duration(min(number*float64(unit), float64(longestWait)))
	}
	return 0
}
