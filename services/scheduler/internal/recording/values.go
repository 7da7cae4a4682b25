package recording

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/tokens"
)

// The types here are how a file shows the messages of the API.

func each[From, To any](items []From, convert func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func raw(value *corev1.Json) json.RawMessage {
	return json.RawMessage(value.GetText())
}

func value(text json.RawMessage) *corev1.Json {
	if len(text) == 0 {
		return nil
	}
	return &corev1.Json{Text: string(text)}
}

// wordOf returns the name of an enum's value as a file has it. That of the unspecified one is empty.
func wordOf(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(value.String(), prefix), "UNSPECIFIED"))
}

type file struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	MimeType string `json:"mime_type"`
	Size     int64  `json:"size,omitempty"`
}

func filesOf(files []*corev1.File) []file {
	return each(files, func(f *corev1.File) file { return file{f.GetId(), f.GetName(), f.GetMimeType(), f.GetSize()} })
}

func (f file) proto() *corev1.File {
	return &corev1.File{Id: f.ID, Name: f.Name, MimeType: f.MimeType, Size: f.Size}
}

func mediaOf(m *modelv1.Media) file {
	return file{ID: m.GetFileId(), Name: m.GetName(), MimeType: m.GetMimeType()}
}

func (f file) media() *modelv1.Media {
	return &modelv1.Media{FileId: f.ID, Name: f.Name, MimeType: f.MimeType}
}

type usage struct {
	Input      int64   `json:"input_tokens,omitempty"`
	Output     int64   `json:"output_tokens,omitempty"`
	CacheRead  int64   `json:"cache_read_tokens,omitempty"`
	CacheWrite int64   `json:"cache_write_tokens,omitempty"`
	CostUSD    float64 `json:"cost_usd,omitempty"`
}

func usageOf(u *corev1.Usage) usage {
	return usage{u.GetInputTokens(), u.GetOutputTokens(), u.GetCacheReadTokens(), u.GetCacheWriteTokens(), u.GetCostUsd()}
}

func (u usage) proto() *corev1.Usage {
	return &corev1.Usage{InputTokens: u.Input, OutputTokens: u.Output, CacheReadTokens: u.CacheRead, CacheWriteTokens: u.CacheWrite, CostUsd: u.CostUSD}
}

type failure struct {
	Kind      string `json:"kind"`
	Code      string `json:"code"`
	Message   string `json:"message"`
	Subsystem string `json:"subsystem,omitempty"`
}

func failureOf(err *corev1.Error) *failure {
	if err == nil {
		return nil
	}
	return &failure{err.GetKind(), err.GetCode(), err.GetMessage(), err.GetSubsystem()}
}

func (f *failure) proto() *corev1.Error {
	return &corev1.Error{Kind: f.Kind, Code: f.Code, Message: f.Message, Subsystem: f.Subsystem}
}

// message leaves out what only its provider reads, such as the signature of its thinking.
type message struct {
	Role      string       `json:"role,omitempty"`
	Thinking  string       `json:"thinking,omitempty"`
	Text      string       `json:"text,omitempty"`
	Files     []file       `json:"files,omitempty"`
	ToolCalls []toolCall   `json:"tool_calls,omitempty"`
	Results   []toolResult `json:"results,omitempty"`
	// LeftOut is how many bytes that is, so that a replay shortens a conversation where the run did.
	LeftOut uint32 `json:"left_out,omitempty"`
}

// mostLeftOut bounds what a number in a file can make a replay allocate.
const mostLeftOut = 1 << 20

type toolCall struct {
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Malformed string          `json:"malformed,omitempty"`
}

type toolResult struct {
	ID     string `json:"id,omitempty"`
	Name   string `json:"name"`
	Failed bool   `json:"failed,omitempty"`
	Text   string `json:"text"`
	Files  []file `json:"files,omitempty"`
}

func messageOf(m *modelv1.Message) message {
	written := message{Role: wordOf(m.GetRole(), "ROLE_")}
	for _, part := range m.GetParts() {
		switch call, result := part.GetToolCall(), part.GetToolResult(); {
		case call != nil:
			written.ToolCalls = append(written.ToolCalls, toolCall{call.GetId(), call.GetName(), raw(call.GetArguments()), call.GetMalformedArguments()})
		case result != nil:
			written.Results = append(written.Results, toolResult{result.GetCallId(), result.GetName(), result.GetIsError(), result.GetText(), each(result.GetMedia(), mediaOf)})
		case part.GetMedia() != nil:
			written.Files = append(written.Files, mediaOf(part.GetMedia()))
		default:
			written.Thinking, written.Text = written.Thinking+part.GetThinking().GetText(), written.Text+part.GetText()
		}
	}
	if m.GetRole() == modelv1.Role_ROLE_ASSISTANT {
		written.LeftOut = uint32(min(max(tokens.Weight(m)-tokens.Weight(written.proto()), 0), mostLeftOut))
	}
	return written
}

func (m message) proto() *modelv1.Message {
	built := &modelv1.Message{Role: modelv1.Role(modelv1.Role_value["ROLE_"+strings.ToUpper(m.Role)])}
	if m.Thinking != "" {
		built.Parts = append(built.Parts, &modelv1.Part{Content: &modelv1.Part_Thinking{Thinking: &modelv1.Thinking{Text: m.Thinking}}})
	}
	if m.Text != "" && m.Results == nil {
		built.Parts = append(built.Parts, &modelv1.Part{Content: &modelv1.Part_Text{Text: m.Text}})
	}
	for _, shown := range m.Files {
		built.Parts = append(built.Parts, &modelv1.Part{Content: &modelv1.Part_Media{Media: shown.media()}})
	}
	for _, c := range m.ToolCalls {
		arguments := cmp.Or(value(c.Arguments), &corev1.Json{Text: jsontext.Object()})
		built.Parts = append(built.Parts, &modelv1.Part{Content: &modelv1.Part_ToolCall{ToolCall: &modelv1.ToolCall{
			Id: c.ID, Name: c.Name, Arguments: arguments, MalformedArguments: c.Malformed,
		}}})
	}
	for _, r := range m.Results {
		built.Parts = append(built.Parts, &modelv1.Part{Content: &modelv1.Part_ToolResult{ToolResult: &modelv1.ToolResult{
			CallId: r.ID, Name: r.Name, IsError: r.Failed, Text: r.Text, Media: each(r.Files, file.media),
		}}})
	}
	if m.LeftOut > 0 {
		pad(built, int64(min(m.LeftOut, mostLeftOut)))
	}
	return built
}

// pad makes a message weigh more, by the signature of its thinking.
func pad(m *modelv1.Message, bytes int64) {
	weight := tokens.Weight(m) + bytes
	if len(m.GetParts()) == 0 || m.GetParts()[0].GetThinking() == nil {
		m.Parts = slices.Insert(m.GetParts(), 0, &modelv1.Part{Content: &modelv1.Part_Thinking{Thinking: &modelv1.Thinking{}}})
	}
	m.GetParts()[0].GetThinking().Signature = strings.Repeat("x", int(max(weight-tokens.Weight(m), 0)))
}

// checkConversation refuses one in which a tool call has no result, or a result no call.
func checkConversation(messages []message) error {
	unanswered := 0
	for _, m := range append(slices.Clip(messages), message{Role: "user"}) {
		if len(m.Results) != unanswered || m.proto().GetRole() == modelv1.Role_ROLE_UNSPECIFIED {
			return errors.New("a message has no known role, or not one result for each call of the message before")
		}
		unanswered = len(m.ToolCalls)
	}
	return nil
}
