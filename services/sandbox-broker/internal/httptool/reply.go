package httptool

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

const (
	// longestQuote is how many characters of a refusal's body go into its error.
	longestQuote = 1000
	// refusalLimit is how much of that body is read, so that it is scrubbed before it is cut.
	refusalLimit = 256 << 10
)

// readResult returns the JSON text of a 2xx reply.
func readResult(response *http.Response, limit units.Size, scrubber secret.Scrubber) (string, error) {
	tooLarge := callError{fault.TooLarge, config.TooLarge("the reply", "step_output", limit)}
	if response.ContentLength > int64(limit) && response.Request.Method != http.MethodHead {
		return "", tooLarge
	}
	var body strings.Builder
	if size, err := io.Copy(&body, io.LimitReader(response.Body, int64(limit)+1)); err != nil {
		return "", fmt.Errorf("reading the reply: %w", err)
	} else if size > int64(limit) {
		return "", tooLarge
	}
	text, isJSON := scrubber.Body(decode(response, body.String()))
	if !isJSON {
		if leastQuotedSize(text) > int(limit) {
			return "", tooLarge
		}
		text = jsontext.Of(text)
	}
	if len(text) > int(limit) {
		return "", tooLarge
	}
	return text, nil
}

// leastQuotedSize spares quoting a binary body that will not fit, which can take six times its size.
func leastQuotedSize(text string) int {
	size := 0
	for _, r := range text {
		if size += utf8.RuneLen(r); r < ' ' && !strings.ContainsRune("\b\f\n\r\t", r) {
			size += len(`u0000`)
		}
	}
	return size
}

// ReadRefusal words a reply whose status is not 2xx.
func ReadRefusal(response *http.Response, scrubber secret.Scrubber) error {
	message := answered(response)
	if location := response.Header.Get("Location"); location != "" && response.StatusCode/100 == 3 {
		message += fmt.Sprintf(" (to %s, which is not followed; put that in the tool's url)", scrubber.Text(withoutQuery(location)))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, refusalLimit))
	text := decode(response, string(body))
	if err != nil || len(body) == refusalLimit {
		text = scrubber.Start(text)
	} else {
		text, _ = scrubber.Body(text)
	}
	text = strings.TrimSpace(text)
	if quote := fmt.Sprintf("%.*s", longestQuote, text); quote != text {
		message += ": " + quote + "…"
	} else if text != "" {
		message += ": " + text
	}
	return statusError(message)
}

func answered(response *http.Response) string {
	return strings.TrimSpace(fmt.Sprintf("answered %d %s", response.StatusCode, http.StatusText(response.StatusCode)))
}

// decode converts from the charset that a reply names, and drops a byte order mark.
func decode(response *http.Response, body string) string {
	_, parameters, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if charset, err := htmlindex.Get(parameters["charset"]); err == nil {
		if decoded, err := charset.NewDecoder().String(body); err == nil {
			body = decoded
		}
	}
	return strings.TrimPrefix(body, "\ufeff")
}
