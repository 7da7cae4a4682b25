package providertest

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

func (f Format) testRetryAfter(t *testing.T) {
	const date = "Wed, 21 Oct 2015 07:28:00 GMT"
	for _, c := range []struct {
		want    time.Duration
		headers []string
	}{
		{3 * time.Second, []string{"Retry-After", "3"}},
		{1500 * time.Millisecond, []string{"Retry-After", "1.5"}},
		{250 * time.Millisecond, []string{"Retry-After", "1", "Retry-After-Ms", "250"}},
		{250 * time.Millisecond, []string{"X-Ms-Retry-After-Ms", "250"}},
		{time.Minute, []string{"Retry-After", "Wed, 21 Oct 2015 07:29:00 GMT", "Date", date}},
		{6 * time.Minute, []string{
			"x-ratelimit-remaining-tokens", "0", "x-ratelimit-reset-tokens", "6m0s", "x-ratelimit-remaining-requests", "9", "x-ratelimit-reset-requests", "9h",
		}},
		{20 * time.Second, []string{
			"anthropic-ratelimit-requests-remaining", "0", "anthropic-ratelimit-requests-reset", "2015-10-21T07:28:05Z", "Date", date,
			"anthropic-ratelimit-input-tokens-remaining", "0", "anthropic-ratelimit-input-tokens-reset", "2015-10-21T07:28:20Z",
		}},
		{time.Minute, []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "1445412540000", "Date", date}},
		{time.Second, []string{"Retry-After", "1", "x-ratelimit-remaining-tokens", "0", "x-ratelimit-reset-tokens", "6m0s"}},
		{24 * time.Hour, []string{"Retry-After", "1e30"}},
		{0, []string{"Retry-After", date}},
		{0, []string{"Retry-After", "-1"}},
		{0, []string{"Retry-After", "NaN"}},
		{0, []string{"Retry-After", "soon"}},
		{0, nil},
	} {
		_, err := f.Generate(t, Reply(http.StatusTooManyRequests, "", c.headers...))
		assert.Equal(t, c.want, provider.AsError(err).RetryAfter, "%v", c.headers)
	}

	const inBody = `{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","details":[{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"7.5s"}]}}`
	for _, answer := range []http.HandlerFunc{Reply(http.StatusTooManyRequests, inBody), Reply(http.StatusTooManyRequests, "["+inBody+"]"), Stream(Events(inBody)...)} {
		_, err := f.Generate(t, answer)
		assert.Equal(t, 7500*time.Millisecond, provider.AsError(err).RetryAfter)
	}
}

func (f Format) testAdvice(t *testing.T) {
	_, err := f.Generate(t, Reply(http.StatusBadRequest, "", "X-Should-Retry", "true"))
	AssertFailure(t, err, provider.Transient)
	_, err = f.Generate(t, Reply(http.StatusInternalServerError, "", "X-Should-Retry", "false"))
	AssertFailure(t, err, provider.BadSetup)
	_, err = f.Generate(t, Reply(http.StatusTooManyRequests, `{"error":{"type":"insufficient_quota","code":"insufficient_quota"}}`))
	AssertFailure(t, err, provider.BadSetup, "429", "balance")
}

// testUnbilled checks that a failure is called free only if the model cannot have generated anything.
func (f Format) testUnbilled(t *testing.T) {
	content, _, _ := f.Stream(hello)
	const slowDown = `{"error":{"code":429,"message":"slow down"}}`
	for name, c := range map[string]struct {
		answer   http.HandlerFunc
		unbilled bool
	}{
		"a bad request":            {Reply(http.StatusBadRequest, ""), true},
		"no capacity":              {Reply(http.StatusServiceUnavailable, ""), true},
		"turned away inside a 200": {Stream(Events(slowDown)...), true},
		"a gateway's timeout":      {Reply(http.StatusGatewayTimeout, ""), false},
		"Cloudflare's timeout":     {Reply(524, ""), false},
		"accepted for later":       {Reply(http.StatusAccepted, ""), false},
		"a failure inside a 200":   {Stream(Events(f.Error("api_error", "sorry"))...), false},
		"an error after content":   {Then(Stream(content...), Stream(Events(slowDown)...)), false},
		"broken before the answer": {Break, false},
		"broken in the answer":     {Then(Stream(content...), Break), false},
		"an early end":             {Stream(content...), false},
	} {
		_, err := f.Generate(t, c.answer)
		assert.Equal(t, c.unbilled, provider.AsError(err).Unbilled, name)
	}
}
