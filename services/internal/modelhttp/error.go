package modelhttp

import (
	"cmp"
	"io"
	"net/http"
	"strconv"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/httpbody"
)

// Error is a failure as a client is told it.
type Error struct {
	// Status is the HTTP status, from which the error's type follows.
	Status int
	// Code is for programs, and Param names the field at fault. Either may be empty.
	Code, Param string
	// Message gives the cause and the fix.
	Message string
}

func (e *Error) Error() string { return e.Message }

// errorTypes has each dialect's word for a status. 400 and 500 stand for the rest of their hundreds.
var errorTypes = map[int][2]string{
	http.StatusBadRequest:            {OpenAI: "invalid_request_error", Anthropic: "invalid_request_error"},
	http.StatusUnauthorized:          {OpenAI: "authentication_error", Anthropic: "authentication_error"},
	http.StatusPaymentRequired:       {OpenAI: "insufficient_quota", Anthropic: "billing_error"},
	http.StatusForbidden:             {OpenAI: "permission_error", Anthropic: "permission_error"},
	http.StatusNotFound:              {OpenAI: "invalid_request_error", Anthropic: "not_found_error"},
	http.StatusRequestEntityTooLarge: {OpenAI: "invalid_request_error", Anthropic: "request_too_large"},
	http.StatusTooManyRequests:       {OpenAI: "rate_limit_error", Anthropic: "rate_limit_error"},
	http.StatusInternalServerError:   {OpenAI: "server_error", Anthropic: "api_error"},
	http.StatusServiceUnavailable:    {OpenAI: "server_error", Anthropic: "overloaded_error"},
}

// Body returns the value whose JSON tells the error in a dialect.
func (e *Error) Body(dialect Dialect) map[string]any {
	detail := map[string]any{
		"type":    cmp.Or(errorTypes[e.Status][dialect], errorTypes[e.Status/100*100][dialect]),
		"message": e.Message, "code": orNull(e.Code), "param": orNull(e.Param),
	}
	if dialect == Anthropic {
		return map[string]any{"type": "error", "error": detail}
	}
	return map[string]any{"error": detail}
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// WriteError answers a request in its own dialect, whether or not its body has been read.
func WriteError(w http.ResponseWriter, r *http.Request, status int, message string) {
	httpbody.Refuse(w, r, func() {
		failure := Error{Status: status, Message: message}
		if status == http.StatusUnauthorized {
			failure.Code = "invalid_api_key"
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		body := jsontext.Of(failure.Body(dialectOf(r))) + "\n"
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}
