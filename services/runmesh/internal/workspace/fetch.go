package workspace

import (
	"cmp"
	"context"
	"io"
	"io/fs"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/client"
)

const (
	// unpackStep is the step that the server puts before the workflow's own.
	unpackStep = "_workspace"
	inSandbox  = "/workspace/"
)

// Result is what a run did to its workspace.
type Result struct {
	// Changes are in the order of their paths.
	Changes []Change
	// LeftOut has the outermost paths whose changes are not among them. A folder's ends in a slash.
	LeftOut []string
}

// Fetch returns what a run had changed by one of its events, of which 0 is the latest. The filters come after
// those that the workspace was sent with.
func Fetch(ctx context.Context, mesh *client.Client, runID string, seq int64, chosen Selection) (*Result, error) {
	run, err := mesh.Get(ctx, runID)
	if err != nil {
		return nil, err
	}
	if seq > run.GetLastSeq() {
		return nil, status.Errorf(codes.OutOfRange, "the run has no event %d; its latest is %d", seq, run.GetLastSeq())
	}
	s := &sieve{span: span{mesh: mesh, run: runID, last: cmp.Or(seq, run.GetLastSeq())}}
	if err := s.locate(ctx); err != nil {
		return nil, err
	} else if s.first == 0 {
		return &Result{}, nil
	}
	if s.manifest, s.sent, err = s.readArchive(ctx); err != nil {
		return nil, err
	}
	s.manifest.Filters = append(s.manifest.Filters, chosen.Filters...)
	if err := s.sift(ctx); err != nil {
		return nil, err
	}
	if err := checkSize(s.kept, chosen.Limit); err != nil {
		return nil, err
	}
	before, err := s.versions(ctx, s.first, s.kept, (*historyv1.FileChange).GetBefore)
	if err != nil {
		return nil, err
	}
	after, err := s.versions(ctx, s.last, s.kept, (*historyv1.FileChange).GetAfter)
	if err != nil {
		return nil, err
	}
	result := &Result{LeftOut: s.leftOut}
	for i, change := range s.kept {
		// A checkpoint tells more apart than a patch can, such as 0600 from 0644.
		if before[i] != after[i] {
			result.Changes = append(result.Changes, Change{pathOf(change), before[i], after[i]})
		}
	}
	return result, nil
}

// span is the part of a run in which it had its workspace.
type span struct {
	mesh         *client.Client
	run, archive string
	// first is the event by which the archive was unpacked, or 0 if it was not.
	first, last int64
}

func (s *span) locate(ctx context.Context) error {
	// A watch gives each event whole, however large the run's input is.
	for event, err := range s.mesh.Watch(ctx, s.run, client.WatchOptions{}) {
		s.archive = cmp.Or(s.archive, event.GetRunStarted().GetWorkspace().GetId())
		switch {
		case err != nil:
			return err
		case s.archive == "" && event.GetSeq() > 0:
			return status.Errorf(codes.FailedPrecondition, "the run %s was given no workspace; `runmesh runs diff` shows the files that it made", s.run)
		case event.GetStep() == unpackStep && event.GetStepCompleted() != nil:
			s.first = event.GetSeq()
			return nil
		case event.GetSeq() >= s.last:
			return nil
		}
	}
	return nil
}

func (s *span) readArchive(ctx context.Context) (manifest, map[string]bool, error) {
	content, download := io.Pipe()
	defer content.Close()
	go func() {
		_, err := s.mesh.Download(ctx, s.archive, download)
		download.CloseWithError(err)
	}()
	m, sent, err := readArchive(content)
	if refusal := status.Convert(err); err != nil {
		err = status.Errorf(refusal.Code(), "reading the archive that the run was sent: %s", refusal.Message())
	}
	return m, sent, err
}

// versions returns one side of each change.
func (s *span) versions(ctx context.Context, seq int64, changes []*historyv1.FileChange, side func(*historyv1.FileChange) *historyv1.StateFile) ([]Version, error) {
	var files []string
	for _, change := range changes {
		if side(change).GetKind() == historyv1.FileKind_FILE_KIND_FILE {
			files = append(files, inSandbox+pathOf(change))
		}
	}
	contents, err := s.mesh.ReadStateFiles(ctx, s.run, client.StateFilesOptions{Seq: seq}, files)
	if err != nil {
		return nil, err
	}
	versions := make([]Version, len(changes))
	for i, change := range changes {
		file, name := side(change), inSandbox+pathOf(change)
		switch content := contents[name]; {
		case file == nil:
		case file.GetKind() == historyv1.FileKind_FILE_KIND_LINK:
			versions[i] = Version{Link, cmp.Or(string(file.GetRawTarget()), file.GetTarget())}
		case int64(len(content)) != file.GetSize():
			return nil, status.Errorf(codes.DataLoss, "%q came with %d of its %d bytes", name, len(content), file.GetSize())
		default:
			versions[i] = Version{fileMode(fs.FileMode(file.GetMode())), string(content)}
		}
		delete(contents, name)
	}
	return versions, nil
}

func checkSize(changes []*historyv1.FileChange, limit units.Size) error {
	sizes, total := map[string]units.Size{}, units.Size(0)
	for _, change := range changes {
		// A sparse file may claim any size, which must not overflow the sum.
		size := min(units.Size(max(change.GetBefore().GetSize(), change.GetAfter().GetSize())), 1024*units.GiB)
		sizes[pathOf(change)], total = size, total+size
	}
	if total > limit {
		return &TooLargeError{size: total, limit: limit, largest: largest(sizes)}
	}
	return nil
}
