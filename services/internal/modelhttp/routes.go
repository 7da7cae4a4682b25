// Package modelhttp carries requests for the OpenAI-compatible and Anthropic-compatible routes to
// the model-gateway, for any service that takes them over HTTP.
package modelhttp

import (
	"net/http"
	"strings"
)

// The paths of the routes.
const (
	ChatPath        = "/v1/chat/completions"
	ResponsesPath   = "/v1/responses"
	MessagesPath    = "/v1/messages"
	CountTokensPath = "/v1/messages/count_tokens"
	ModelsPath      = "/v1/models"
)

// VersionHeader is sent by every client of Anthropic's API.
const VersionHeader = "Anthropic-Version"

// Routes lists the routes, as patterns for an http.ServeMux.
func Routes() []string {
	return []string{
		"POST " + ChatPath, "POST " + ResponsesPath, "POST " + MessagesPath, "POST " + CountTokensPath,
		"GET " + ModelsPath, "GET " + ModelsPath + "/{id...}",
	}
}

// Dialect is whose API a request speaks.
type Dialect int

// The dialects.
const (
	OpenAI Dialect = iota
	Anthropic
)

// DialectOf takes a request's path and its VersionHeader, which decides on the routes that both
// APIs have.
func DialectOf(path, version string) Dialect {
	shared := path == ModelsPath || strings.HasPrefix(path, ModelsPath+"/")
	if path == MessagesPath || path == CountTokensPath || shared && version != "" {
		return Anthropic
	}
	return OpenAI
}

func dialectOf(r *http.Request) Dialect {
	return DialectOf(r.URL.Path, r.Header.Get(VersionHeader))
}

// Token returns a request's bearer token. Without one, it returns the x-api-key of a request in
// Anthropic's dialect, and otherwise "".
func Token(r *http.Request) string {
	token := Bearer(r)
	if token == "" && dialectOf(r) == Anthropic {
		return r.Header.Get("X-Api-Key")
	}
	return token
}

// Bearer returns the token in a request's Authorization header, or "".
func Bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}
