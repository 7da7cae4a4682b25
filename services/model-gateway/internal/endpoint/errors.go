package endpoint

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

const (
	// longestErrorBody is how much of a refusal is read.
	longestErrorBody = 64 << 10
	// longestQuote is how many characters of a provider's words go into a message.
	longestQuote = 600
)

var (
	// gaveUp has the statuses of a proxy that stopped waiting, while the model may have gone on.
	gaveUp = []int{http.StatusRequestTimeout, 499, http.StatusGatewayTimeout, 524, 598, 599}
	// turnedAway has the statuses that a provider settles on before it starts a model.
	turnedAway = []int{http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusNotFound, http.StatusTooManyRequests, http.StatusServiceUnavailable, statusOverloaded}
)

// refused words a response whose status is not 200.
func (x exchange) refused(response *http.Response, body io.Reader) error {
	status := response.StatusCode
	answered := strings.TrimSpace(fmt.Sprintf("answered %d %s", status, http.StatusText(status)))
	var failure *provider.Error
	if location := response.Header.Get("Location"); location != "" && status < http.StatusBadRequest {
		location, _, _ = strings.Cut(location, "?")
		failure = provider.Errorf(provider.BadSetup, "%s %s, pointing to %s; redirects are not followed, so correct %s",
			x.address, answered, x.quote(location), x.BaseSetting)
	} else {
		data, _ := io.ReadAll(io.LimitReader(body, longestErrorBody))
		report, _ := readReport(data)
		failure = x.explain(answered, report.meaningOf(status), report.message)
		// The provider knows best, and OpenAI's and Anthropic's own clients obey it.
		switch advice := response.Header.Get("X-Should-Retry"); {
		case advice == "true":
			failure.Class = provider.Transient
		case advice == "false" && failure.Class == provider.Transient:
			failure.Class = provider.BadSetup
		}
		if failure.Class == provider.Transient {
			failure.RetryAfter = retryAfter(status, response.Header, report)
		}
	}
	failure.Status, failure.Unbilled = status, status >= http.StatusMultipleChoices && !slices.Contains(gaveUp, status)
	return failure
}

// interrupted returns the error that an event reports, if it reports one.
func (x exchange) interrupted(e event, header http.Header, first bool) error {
	if e.name != "error" && !bytes.Contains(e.data, []byte(`"error"`)) {
		return nil
	}
	report, isError := readReport(e.data)
	if !isError && e.name != "error" {
		return nil
	}
	status := report.status()
	failure := x.explain("reported an error", report.meaningOf(cmp.Or(status, http.StatusInternalServerError)), report.message)
	// Silence proves little, since a model may think unseen before it fails.
	failure.Status, failure.Unbilled = status, first && slices.Contains(turnedAway, status)
	if failure.Class == provider.Transient {
		failure.RetryAfter = retryAfter(status, header, report)
	}
	return failure
}

// explain classifies a provider's error by its status, and adds the fix.
func (x exchange) explain(happened string, status int, words string) *provider.Error {
	message := x.address + " " + happened
	if strings.TrimSpace(words) != "" {
		message += ": " + x.quote(words)
	}
	switch {
	case slices.Contains(gaveUp, status), status == http.StatusConflict, status == http.StatusTooManyRequests, status >= 500:
		return provider.Errorf(provider.Transient, "%s", message)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return provider.Errorf(provider.BadSetup, "%s; %s", message, x.keyFix())
	case status == http.StatusPaymentRequired:
		return provider.Errorf(provider.BadSetup, "%s; check the account's balance and quota with the provider", message)
	case status == http.StatusNotFound && strings.Contains(strings.ToLower(words), "model"):
		return provider.Errorf(provider.BadRequest, "%s; check the model's name, and that the provider has that model", message)
	case status == http.StatusBadRequest, status == http.StatusRequestEntityTooLarge, status == http.StatusUnprocessableEntity:
		return provider.Errorf(provider.BadRequest, "%s", message)
	default:
		return provider.Errorf(provider.BadSetup, "%s; check %s", message, x.BaseSetting)
	}
}

func (e *Endpoint) keyFix() string {
	switch {
	case e.KeyVariable == "":
		return "no key was sent; give the provider an api_key_env in models.providers"
	case e.Key == "":
		return "no key was sent; set " + e.KeyVariable + " in the server's environment"
	default:
		return "the key was refused; check " + e.KeyVariable + " in the server's environment"
	}
}

// quote puts a provider's words on one line, with no key and no control characters.
func (e *Endpoint) quote(words string) string {
	characters := []rune(strings.Join(strings.Fields(e.scrub(words)), " "))
	if len(characters) > longestQuote {
		characters = append(characters[:longestQuote], '…')
	}
	return strconv.Quote(string(characters))
}

// scrub removes the key, and the values of headers and of the query that are long enough to be one,
// also as JSON or a URL would spell them.
func (e *Endpoint) scrub(text string) string {
	const mask, shortestSecret = "[key]", 12
	values := slices.Concat(slices.Collect(maps.Values(e.Base.Query()))...)
	for _, header := range e.Headers {
		values = append(values, strings.Fields(header)...)
	}
	values = slices.DeleteFunc(values, func(value string) bool { return len(value) < shortestSecret })
	if e.Key != "" {
		values = append(values, e.Key)
	}
	for _, secret := range values {
		inJSON := jsontext.Of(secret)
		inJSON = inJSON[1 : len(inJSON)-1]
		text = strings.NewReplacer(secret, mask, inJSON, mask, strings.ReplaceAll(inJSON, "/", `\/`), mask, url.QueryEscape(secret), mask).Replace(text)
	}
	return text
}
