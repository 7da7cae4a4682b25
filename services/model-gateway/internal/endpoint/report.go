package endpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// statusOverloaded is Anthropic's.
const statusOverloaded = 529

// statusOfKind gives the status that each word for an error stands for.
var statusOfKind = map[string]int{
	"invalid_request_error":      http.StatusBadRequest,
	"context_length_exceeded":    http.StatusBadRequest,
	"content_filter":             http.StatusBadRequest,
	"invalid_prompt":             http.StatusBadRequest,
	"INVALID_ARGUMENT":           http.StatusBadRequest,
	"authentication_error":       http.StatusUnauthorized,
	"invalid_api_key":            http.StatusUnauthorized,
	"API_KEY_INVALID":            http.StatusUnauthorized,
	"UNAUTHENTICATED":            http.StatusUnauthorized,
	"billing_error":              http.StatusPaymentRequired,
	"billing_hard_limit_reached": http.StatusPaymentRequired,
	"insufficient_quota":         http.StatusPaymentRequired,
	"permission_error":           http.StatusForbidden,
	"PERMISSION_DENIED":          http.StatusForbidden,
	"not_found_error":            http.StatusNotFound,
	"model_not_found":            http.StatusNotFound,
	"NOT_FOUND":                  http.StatusNotFound,
	"request_too_large":          http.StatusRequestEntityTooLarge,
	"rate_limit_error":           http.StatusTooManyRequests,
	"rate_limit_exceeded":        http.StatusTooManyRequests,
	"RESOURCE_EXHAUSTED":         http.StatusTooManyRequests,
	"overloaded_error":           statusOverloaded,
}

// report is a server's own account of an error.
type report struct {
	message string
	// kinds are its words for the error, the most exact first. One may be an HTTP status.
	kinds []string
	wait  time.Duration
}

// account has the fields that the formats use for an error.
type account struct {
	Message string `json:"message"`
	Type    string `json:"type"`
	// Code is a word for OpenAI, and an HTTP status for Gemini and most compatible servers.
	Code any `json:"code"`
	// Status and Details are those of google.rpc.Status.
	Status  string `json:"status"`
	Details []struct {
		Reason     string `json:"reason"`
		RetryDelay string `json:"retryDelay"`
	} `json:"details"`
}

// readReport reads {"error": {…}}, {"error": "…"}, {"response": {"error": {…}}} or the bare account,
// and says whether the data calls itself an error. Data of any other shape becomes the message.
func readReport(data []byte) (r report, isError bool) {
	var outer struct {
		account
		Object   string          `json:"object"`
		Error    json.RawMessage `json:"error"`
		Response struct {
			Error json.RawMessage `json:"error"`
		} `json:"response"`
	}
	// A field of another type is passed over, and the rest are still read. Gemini may send a list of one.
	_ = json.Unmarshal(bytes.Trim(data, "[] \r\n"), &outer)
	if outer.Error == nil {
		outer.Error = outer.Response.Error
	}
	var inner any
	_ = json.Unmarshal(outer.Error, &inner)
	said, isError := outer.account, outer.Type == "error" || outer.Object == "error"
	switch inner := inner.(type) {
	case string:
		said.Message, isError = cmp.Or(said.Message, inner), isError || inner != ""
	case map[string]any:
		said, isError = account{}, isError || len(inner) > 0
		_ = json.Unmarshal(outer.Error, &said)
	}
	r.message = cmp.Or(said.Message, string(data[:min(len(data), longestErrorBody)]))
	for _, detail := range said.Details {
		delay, _ := time.ParseDuration(detail.RetryDelay)
		r.kinds, r.wait = append(r.kinds, detail.Reason), max(r.wait, delay)
	}
	r.kinds = append(r.kinds, fmt.Sprint(said.Code), said.Type, said.Status)
	return r, isError
}

// status returns the HTTP status that the report stands for, or 0.
func (r report) status() int {
	for _, kind := range r.kinds {
		if status, err := strconv.Atoi(kind); err == nil && status >= 400 && status < 600 {
			return status
		}
		if status, known := statusOfKind[kind]; known {
			return status
		}
	}
	return 0
}

// meaningOf corrects the statuses that mislead: Gemini refuses a key with a 400, and OpenAI says
// with a 429 that the money has run out.
func (r report) meaningOf(status int) int {
	for _, kind := range r.kinds {
		if meant := statusOfKind[kind]; status < http.StatusInternalServerError && (meant == http.StatusUnauthorized || meant == http.StatusPaymentRequired) {
			return meant
		}
	}
	return status
}
