package journal

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	journalv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/journal/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// ErrConflict means that another writer appended first, and that nothing was stored.
var ErrConflict = errors.New("another writer advanced the run")

const (
	// inlineLimit is the size past which a commit's events go to the blob store.
	inlineLimit  = 64 << 10
	publishTries = 2
)

// Append stores events as the commit after tail, which is nil for a new run, and returns once the
// commit is durable. The run is as the events leave it. After any error but ErrConflict the
// commit may or may not be there.
func (j *Journal) Append(ctx context.Context, tail *Commit, run *runv1.Run, events []*eventv1.Event) (*Commit, error) {
	start := time.Now()
	body, size := &journalv1.Events{Events: make([][]byte, len(events))}, 0
	for i, e := range events {
		var err error
		if body.Events[i], err = proto.Marshal(e); err != nil {
			return nil, fmt.Errorf("encoding the event %s: %w", e.GetType(), err)
		}
		size += len(body.GetEvents()[i])
	}
	commit, err := j.compose(ctx, tail, run, events, body)
	if err != nil {
		return nil, err
	}
	known, err := j.link(ctx, commit, tail)
	if err != nil {
		return nil, err
	}
	stored, err := j.store(ctx, run, commit, known)
	if err != nil {
		return nil, err
	}
	if stored.eventBytes = size; j.Appended != nil {
		j.Appended(events, time.Since(start))
	}
	return stored, nil
}

func (j *Journal) store(ctx context.Context, run *runv1.Run, commit *journalv1.Commit, known *trace) (*Commit, error) {
	data, err := proto.Marshal(commit)
	if err != nil {
		return nil, err
	}
	subject := topology.JournalSubject(commit.GetTenant(), run.GetId())
	for range publishTries {
		var sequence uint64
		if sequence, err = j.committer.publish(ctx, subject, data, commit.GetPrevious()); err == nil {
			return &Commit{Commit: commit, Sequence: sequence, run: run, trace: known.and(data)}, nil
		}
		// No error proves that the commit is not there: an earlier try's answer may have been lost.
		successor, lookErr := j.holderOf(ctx, subject, commit)
		switch {
		case lookErr != nil:
		case successor != nil && bytes.Equal(successor.GetId(), commit.GetId()):
			return successor, nil
		case successor != nil:
			if digest := commit.GetBlob(); digest != "" && digest != successor.GetBlob() {
				// No commit names it, so it would outlive its run.
				_ = j.blobs.Delete(ctx, commit.GetTenant(), run.GetId(), digest)
			}
			return nil, ErrConflict
		}
	}
	return nil, fmt.Errorf("storing a commit of the run %s: %w", run.GetId(), err)
}

// holderOf returns the stored commit that has the place which commit wants, if any. A tombstone
// has every place before its own.
func (j *Journal) holderOf(ctx context.Context, subject string, commit *journalv1.Commit) (*Commit, error) {
	stored, err := j.last(ctx, subject)
	for stored != nil && !stored.IsTombstone() && stored.GetPrevious() > commit.GetPrevious() {
		stored, err = j.At(ctx, stored.GetPrevious())
	}
	if stored != nil && stored.Sequence == commit.GetPrevious() {
		return nil, nil
	}
	return stored, err
}

func (j *Journal) compose(ctx context.Context, tail *Commit, run *runv1.Run, events []*eventv1.Event, body *journalv1.Events) (*journalv1.Commit, error) {
	has := func(domain string) bool {
		return slices.ContainsFunc(events, func(e *eventv1.Event) bool { return strings.HasPrefix(e.GetType(), domain) })
	}
	var metadataAt uint64
	if !has("run.metadata") && tail != nil {
		run.Metadata, metadataAt = nil, tail.MetadataSequence()
	}
	summary, err := proto.Marshal(run)
	if err != nil {
		return nil, err
	}
	commit := &journalv1.Commit{
		Format:   Format,
		Id:       randomBytes(12),
		Salt:     randomBytes(16),
		Tenant:   events[0].GetTenant(),
		Summary:  summary,
		FirstSeq: events[0].GetSeq(),

		MetadataAt: metadataAt,
		Approvals:  has("approval."),
		Files:      slices.ContainsFunc(events, func(e *eventv1.Event) bool { return len(FilesOf(e)) > 0 }),
	}
	if tail != nil {
		commit.Previous, commit.PreviousHash, commit.Origin = tail.Sequence, tail.GetHash(), tail.OriginSequence()
		commit.Number = tail.GetNumber() + 1
	}
	commit.EventsHash = eventsHash(commit, body.GetEvents())
	commit.Hash = linkOf(commit).Hash()
	if event.Final(run.GetStatus()) && j.Seal != nil {
		commit.Seal = j.Seal(commit.GetHash())
	}

	if proto.Size(body) <= inlineLimit {
		commit.Body = &journalv1.Commit_Events{Events: body}
		return commit, nil
	}
	data, err := proto.Marshal(body)
	if err != nil {
		return nil, err
	}
	digest, err := j.blobs.Put(ctx, commit.GetTenant(), run.GetId(), data)
	commit.Body = &journalv1.Commit_Blob{Blob: digest}
	return commit, err
}

// FilesOf returns the files that an event gives its run. A child's attachments are its parent's.
func FilesOf(e *eventv1.Event) []*corev1.File {
	if started := e.GetRunStarted(); started != nil && started.GetParent().GetRunId() == "" {
		if archive := started.GetWorkspace(); archive != nil {
			return append(slices.Clip(started.GetAttachments()), archive)
		}
		return started.GetAttachments()
	}
	files := slices.Concat(e.GetToolCompleted().GetAttachments(), e.GetSandboxCommandCompleted().GetAttachments(), e.GetAgentSpawned().GetAttachments())
	// A conversation shows the run's model the files of earlier runs.
	for _, message := range e.GetAgentRecalled().GetMessages() {
		for _, part := range message.GetParts() {
			for _, media := range append(slices.Clip(part.GetToolResult().GetMedia()), part.GetMedia()) {
				if id := media.GetFileId(); id != "" {
					files = append(files, &corev1.File{Id: id, Name: media.GetName(), MimeType: media.GetMimeType()})
				}
			}
		}
	}
	return files
}

func randomBytes(count int) []byte {
	random := make([]byte, count)
	_, _ = rand.Read(random)
	return random
}
