package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
)

// mostOutputs bounds the attachments of one command, each of which the journal names.
const mostOutputs = 1000

// attach puts into a sandbox the attachments that it lacks. Those that can never be put there fail
// one call, and are passed over from then on: the run names them in every later request too.
func (r *Runner) attach(ctx context.Context, open lease, tenant string, attachments []*corev1.File) error {
	s := open.slot
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sandbox != open.Sandbox {
		return driver.ErrStopped
	}
	if !slices.ContainsFunc(attachments, func(file *corev1.File) bool { return s.attached[file.GetName()] != file.GetId() }) {
		return nil
	}
	present, err := s.sandbox.ListFiles(ctx, driver.Attachments)
	if err != nil {
		return err
	}
	unfit := map[string]error{}
	for _, file := range attachments {
		holder, taken := s.attached[file.GetName()]
		if taken && holder == file.GetId() {
			continue
		}
		if taken {
			err = unfitError{fmt.Errorf("two attachments are named %q, and %s can hold only one; rename the other", file.GetName(), driver.Attachments)}
		} else if err = r.fetch(ctx, s.sandbox, tenant, file, present); err == nil {
			s.attached[file.GetName()] = file.GetId()
		}
		if errors.As(err, new(unfitError)) {
			unfit["unfit "+file.GetId()+"/"+file.GetName()] = err
		} else if err != nil {
			return err
		}
	}
	return reportOnce(ctx, s.sandbox, unfit)
}

// unfitError is why an attachment can never be put in a sandbox.
type unfitError struct{ error }

// reportOnce returns those of some errors, given by key, that no call in this sandbox has failed with.
func reportOnce(ctx context.Context, sandbox driver.Sandbox, problems map[string]error) error {
	var fresh []error
	for _, key := range slices.Sorted(maps.Keys(problems)) {
		if Recall(ctx, sandbox, key) == "" {
			Remember(ctx, sandbox, key, "reported")
			fresh = append(fresh, problems[key])
		}
	}
	if fresh == nil {
		return nil
	}
	return authorError{fault.Failed, errors.Join(fresh...)}
}

// fetch skips a file that an earlier broker left, since one is written whole or not at all. The size
// that a workflow gave is believed only where it agrees with what is there.
func (r *Runner) fetch(ctx context.Context, sandbox driver.Sandbox, tenant string, file *corev1.File, present []driver.File) error {
	name := file.GetName()
	if err := files.CheckName(name); err != nil {
		return unfitError{err}
	}
	if slices.Contains(present, driver.File{Path: name, Size: file.GetSize()}) {
		return nil
	}
	stored, content, err := r.Files.Get(ctx, tenant, file.GetId())
	if err == nil && !slices.Contains(present, driver.File{Path: name, Size: stored.GetSize()}) {
		err = sandbox.WriteFile(ctx, path.Join(driver.Attachments, name), content)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, files.ErrNotFound):
		return unfitError{fmt.Errorf("the attachment %q is left out of %s: there is no such file as %.80q; check its id, and that the run which made it was not deleted",
			name, driver.Attachments, file.GetId())}
	case errors.Is(err, filestore.ErrDamaged):
		return unfitError{fmt.Errorf("the attachment %q is left out of %s: %w; upload it again", name, driver.Attachments, err)}
	case diskFull(err):
		err = noRoomError{stored.GetSize(), err}
	}
	return fmt.Errorf("fetching the attachment %q: %w", name, err)
}

// collect stores the regular files of a command's output folder: all of them, or none.
func (r *Runner) collect(ctx context.Context, sandbox driver.Sandbox, id driver.ID, dir string) ([]*corev1.File, error) {
	found, err := sandbox.ListFiles(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("listing the command's output folder: %w", err)
	}
	if len(found) > mostOutputs {
		return nil, authorError{fault.TooLarge, fmt.Errorf(
			"the command left %d files in its output folder, and the limit is %d; put them in an archive", len(found), mostOutputs)}
	}
	paths := make([]string, len(found))
	for i, file := range found {
		if err := r.Files.CheckSize(file.Path, file.Size); err != nil {
			return nil, err
		}
		paths[i] = file.Path
	}
	stored := make([]*corev1.File, len(paths))
	for i, name := range files.NamesFor(paths) {
		err := r.UntilStored(ctx, id, func() (err error) {
			stored[i], err = r.store(ctx, sandbox, id.Tenant, path.Join(dir, paths[i]), name)
			return err
		})
		if err != nil {
			return nil, errors.Join(fmt.Errorf("storing the output %q: %w", paths[i], err), r.Files.Discard(ctx, id.Tenant, stored[:i]))
		}
	}
	return stored, nil
}

func (r *Runner) store(ctx context.Context, sandbox driver.Sandbox, tenant, from, name string) (*corev1.File, error) {
	content, err := sandbox.ReadFile(ctx, from)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return r.Files.Put(ctx, tenant, name, "", content)
}
