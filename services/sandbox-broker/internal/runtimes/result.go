package runtimes

import (
	"cmp"
	"context"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
)

// mostChanges bounds the files that a result lists.
const mostChanges = 1000

type change struct {
	Path string `json:"path"`
	// Change is "created", "changed" or "deleted".
	Change string `json:"change"`
}

// result takes the files that changed from the checkpoints, and not from the runtime, which knows only of its edits.
func (s *session) result(ctx context.Context, baseline, folder string) (*corev1.Json, error) {
	result := struct {
		StopReason string   `json:"stop_reason,omitempty"`
		Changes    []change `json:"files_changed"`
	}{StopReason: s.last.StopReason}
	after, err := s.talk.Save(ctx)
	if err != nil || baseline == "" || after.GetId() == "" {
		return &corev1.Json{Text: jsontext.Of(result)}, err
	}
	changes, err := s.talk.Changes(ctx, baseline, after.GetId(), folder)
	result.Changes = []change{}
	for _, c := range changes {
		file := cmp.Or(c.GetAfter(), c.GetBefore())
		listed := change{strings.TrimPrefix(file.GetPath(), strings.TrimSuffix(folder, "/")+"/"), "changed"}
		if c.GetBefore() == nil {
			listed.Change = "created"
		} else if c.GetAfter() == nil {
			listed.Change = "deleted"
		}
		if file.GetKind() != historyv1.FileKind_FILE_KIND_FOLDER && !strings.Contains("/"+listed.Path, "/.git/") && len(result.Changes) < mostChanges {
			result.Changes = append(result.Changes, listed)
		}
	}
	return &corev1.Json{Text: jsontext.Of(result)}, err
}
