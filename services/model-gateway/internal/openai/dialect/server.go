// Package dialect holds what OpenAI's chat completions and Responses APIs have in common, and how
// the servers and models that speak them differ.
//
// It is written from the openai Python SDK 3.76.1 (lib/azure.py, types/shared/reasoning_effort.py,
// types/completion_usage.py, types/responses/response_usage.py), Ollama 0.40.4 (openai/openai.go,
// docs/api/openai-compatibility.mdx), and the openrouter Python SDK 1.3.277 (components/). What each
// of OpenAI's models takes, and what strict mode takes, is as Pydantic AI 2.82.0 records it
// (profiles/openai.py, providers/azure.py, providers/deepseek.py). Other servers' names for cached
// tokens, and which of DeepSeek's models read images, are as LiteLLM 1.114.2 records them.
package dialect

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/runmesh/runmesh/services/model-gateway/internal/endpoint"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// Server is whose variant of the APIs is spoken.
type Server string

// The servers.
const (
	Unknown    Server = ""
	OpenAI     Server = "openai"
	Azure      Server = "azure"
	Ollama     Server = "ollama"
	VLLM       Server = "vllm"
	LlamaCPP   Server = "llamacpp"
	OpenRouter Server = "openrouter"
	DeepSeek   Server = "deepseek"
	// Google is known only by its address, since Gemini has an adapter of its own.
	Google Server = "google"
)

// The routes of the two APIs.
const (
	Chat      = "chat/completions"
	Responses = "responses"
)

const (
	ollamaPort = "11434"
	// azureVersion is the last stable version of Azure's API that has a deployment in its paths.
	azureVersion = "2024-10-21"
)

var serverOfDomain = map[string]Server{
	"api.openai.com":                    OpenAI,
	"openai.azure.com":                  Azure,
	"openai.azure.us":                   Azure,
	"cognitiveservices.azure.com":       Azure,
	"services.ai.azure.com":             Azure,
	"ollama.com":                        Ollama,
	"openrouter.ai":                     OpenRouter,
	"api.deepseek.com":                  DeepSeek,
	"generativelanguage.googleapis.com": Google,
}

// ServerAt returns the server that an endpoint names, or else the one that its address suggests.
func ServerAt(at *endpoint.Endpoint) Server {
	if at.Server != "" {
		return Server(at.Server)
	}
	for domain := strings.ToLower(at.Base.Hostname()); domain != ""; _, domain, _ = strings.Cut(domain, ".") {
		if server, known := serverOfDomain[domain]; known {
			return server
		}
	}
	if at.Base.Port() == ollamaPort {
		return Ollama
	}
	return Unknown
}

// Request returns a request for a model at one of the routes, with its address and its key.
func (s Server) Request(at *endpoint.Endpoint, route, model string) endpoint.Request {
	request := endpoint.Request{Path: route, Header: http.Header{}}
	if s == Azure {
		request.Path, request.Query = azurePath(at.Base, route, model)
	}
	switch {
	case at.Key == "":
	case s == Azure:
		request.Header.Set("Api-Key", at.Key)
	default:
		request.Header.Set("Authorization", "Bearer "+at.Key)
	}
	return request
}

// azurePath continues any of the addresses that Azure's portal shows. Its v1 API is laid out as
// OpenAI's. In the dated ones, chat completions are under a deployment and Responses are not.
func azurePath(base *url.URL, route, model string) (string, url.Values) {
	dated := strings.HasPrefix(base.Query().Get("api-version"), "20")
	var toRoot string
	switch parent, last := path.Split(strings.TrimRight(base.Path, "/")); {
	case last == "":
		toRoot = "openai/"
	case !strings.HasSuffix(parent, "/openai/deployments/"):
		if last != "openai" {
			return route, nil
		}
	case route == Responses:
		toRoot = "../../"
	case dated:
		return route, nil
	default:
		return route, url.Values{"api-version": {azureVersion}}
	}
	switch {
	case !dated:
		return toRoot + "v1/" + route, nil
	case route == Chat:
		return toRoot + "deployments/" + url.PathEscape(model) + "/" + route, nil
	default:
		return toRoot + route, nil
	}
}

// Refused reports whether a server turned a request down with these words, before it generated
// anything. Only then may a corrected request follow within one call.
func Refused(err error, words string) bool {
	if err == nil {
		return false
	}
	failure := provider.AsError(err)
	return failure.Class == provider.BadRequest && failure.Unbilled && strings.Contains(failure.Message, words)
}
