package machine

import (
	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/jsontext"
)

// variables returns what the expressions of a list's steps can read.
func (s *State) variables(l *list) expr.Variables {
	run := jsontext.Of(struct {
		ID          string       `json:"id"`
		Tenant      string       `json:"tenant"`
		Attachments []attachment `json:"attachments"`
	}{s.id, s.tenant, attachmentsOf(s.started.GetAttachments())})
	return expr.Variables{"input": s.input.get(), "steps": expr.Object(l), "run": expr.FromJSON(run)}
}

// attachment is a file as expressions and outputs show it.
type attachment struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	MimeType string `json:"mimeType"`
	Size     int64  `json:"size"`
}

func attachmentsOf(files []*corev1.File) []attachment {
	attachments := make([]attachment, len(files))
	for i, file := range files {
		attachments[i] = attachment{file.GetId(), file.GetName(), file.GetMimeType(), file.GetSize()}
	}
	return attachments
}

// usage is a Usage as outputs show it, with numbers where protobuf's JSON would have strings.
type usage struct {
	InputTokens      int64   `json:"inputTokens"`
	OutputTokens     int64   `json:"outputTokens"`
	CacheReadTokens  int64   `json:"cacheReadTokens"`
	CacheWriteTokens int64   `json:"cacheWriteTokens"`
	CostUSD          float64 `json:"costUsd"`
}

func usageOf(u *corev1.Usage) usage {
	return usage{u.GetInputTokens(), u.GetOutputTokens(), u.GetCacheReadTokens(), u.GetCacheWriteTokens(), u.GetCostUsd()}
}

func addUsage(total, more *corev1.Usage) {
	total.InputTokens += more.GetInputTokens()
	total.OutputTokens += more.GetOutputTokens()
	total.CacheReadTokens += more.GetCacheReadTokens()
	total.CacheWriteTokens += more.GetCacheWriteTokens()
	total.CostUsd += more.GetCostUsd()
}
