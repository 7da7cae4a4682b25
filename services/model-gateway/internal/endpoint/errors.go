package endpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/runmesh/runmesh/services/internal/jsontext"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

const (
	// longestErrorBody is how much of a refusal is read.
	longestErrorBody = 64 << 10
	// longestQuote is how many characters of a provider's words go into a message.
	longestQuote = 600
	// longestWait keeps a wild Retry-After from parking a run for good.
	longestWait = 24 * time.Hour
)

// statusOfKind gives the status that an error inside a stream would have had before the stream
// began. Only the kinds that last are listed: a server that fails midway is worth another attempt.
var statusOfKind = map[string]int{
	"invalid_request_error":   http.StatusBadRequest,
	"context_length_exceeded": http.StatusBadRequest,
	"content_filter":          http.StatusBadRequest,
	"authentication_error":    http.StatusUnauthorized,
	"invalid_api_key":         http.StatusUnauthorized,
	"billing_error":           http.StatusPaymentRequired,
	"permission_error":        http.StatusForbidden,
	"not_found_error":         http.StatusNotFound,
	"model_not_found":         http.StatusNotFound,
}

// report is a server's own account of an error.
type report struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	// Code is a word for OpenAI, and an HTTP status for most compatible servers.
	Code any `json:"code"`
}

// readReport reads {"error": {…}}, {"error": "…"} or the bare report, and says whether the data
// calls itself an error. Data of any other shape becomes the message.
func readReport(data []byte) (r report, isError bool) {
	var outer struct {
		report
		Object string `json:"object"`
		Error  any    `json:"error"`
	}
	_ = json.Unmarshal(data, &outer)
	r, isError = outer.report, outer.Type == "error" || outer.Object == "error"
	switch inner := outer.Error.(type) {
	case string:
		r.Message, isError = cmp.Or(r.Message, inner), isError || inner != ""
	case map[string]any:
		r.Message, _ = inner["message"].(string)
		r.Type, _ = inner["type"].(string)
		r.Code, isError = inner["code"], isError || len(inner) > 0
	}
	r.Message = cmp.Or(r.Message, string(data))
	return r, isError
}

func (r report) status() int {
	code := fmt.Sprint(r.Code)
	if status, err := strconv.Atoi(code); err == nil && status >= 400 && status < 600 {
		return status
	}
	return cmp.Or(statusOfKind[code], statusOfKind[r.Type], http.StatusInternalServerError)
}

// refused words a response whose status is not 200.
func (x exchange) refused(response *http.Response, body io.Reader) error {
	answered := strings.TrimSpace(fmt.Sprintf("answered %d %s", response.StatusCode, http.StatusText(response.StatusCode)))
	if location := response.Header.Get("Location"); location != "" && response.StatusCode < http.StatusBadRequest {
		location, _, _ = strings.Cut(location, "?")
		return provider.Errorf(provider.BadSetup, "%s %s, pointing to %s; redirects are not followed, so correct %s",
			x.address, answered, x.quote(location), x.BaseSetting)
	}
	data, _ := io.ReadAll(io.LimitReader(body, longestErrorBody))
	report, _ := readReport(data)
	failure := x.explain(answered, response.StatusCode, report.Message)
	if failure.Class == provider.Transient {
		failure.RetryAfter = retryAfter(response.Header)
	}
	return failure
}

// interrupted returns the error that an event reports, if it reports one.
func (x exchange) interrupted(e event) error {
	if e.name != "error" && !bytes.Contains(e.data, []byte(`"error"`)) {
		return nil
	}
	if report, isError := readReport(e.data); isError || e.name == "error" {
		return x.explain("reported an error", report.status(), report.Message)
	}
	return nil
}

// explain classifies a provider's error by its status, and adds the fix.
func (x exchange) explain(happened string, status int, words string) *provider.Error {
	message := x.address + " " + happened
	if strings.TrimSpace(words) != "" {
		message += ": " + x.quote(words)
	}
	switch {
	case status == http.StatusRequestTimeout, status == http.StatusConflict, status == http.StatusTooManyRequests, status >= 500:
		return provider.Errorf(provider.Transient, "%s", message)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return provider.Errorf(provider.BadSetup, "%s; %s", message, x.keyFix())
	case status == http.StatusPaymentRequired:
		return provider.Errorf(provider.BadSetup, "%s; check the account's balance with the provider", message)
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

// scrub removes the key, also as JSON or a URL would spell it.
func (e *Endpoint) scrub(text string) string {
	if e.Key == "" {
		return text
	}
	const mask = "[key]"
	inJSON := jsontext.Of(e.Key)
	inJSON = inJSON[1 : len(inJSON)-1]
	return strings.NewReplacer(e.Key, mask, inJSON, mask, strings.ReplaceAll(inJSON, "/", `\/`), mask, url.QueryEscape(e.Key), mask).Replace(text)
}

// retryAfter reads how long a response asks us to wait: in milliseconds, in seconds or until a date.
func retryAfter(header http.Header) time.Duration {
	seconds, err := strconv.ParseFloat(header.Get("Retry-After"), 64)
	if until, dateErr := http.ParseTime(header.Get("Retry-After")); dateErr == nil {
		// The date is by the provider's clock, so we count from its own idea of now.
		now, nowErr := http.ParseTime(header.Get("Date"))
		if nowErr != nil {
			now = time.Now()
		}
		seconds, err = until.Sub(now).Seconds(), nil
	}
	if milliseconds, msErr := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); msErr == nil {
		seconds, err = milliseconds/1000, nil
	}
	if err == nil && seconds > 0 {
		return time.Duration(min(seconds, longestWait.Seconds()) * float64(time.Second))
	}
	return 0
}
