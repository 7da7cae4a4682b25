package command

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
)

// mostOutputs bounds the attachments of one command, each of which the journal names.
const mostOutputs = 1000

// attach puts into a sandbox the attachments that it lacks. A file is written whole or not at all,
// so one that an earlier broker left there need not be fetched again.
func (r *Runner) attach(ctx context.Context, open lease, tenant string, attachments []*corev1.File) error {
	s := open.slot
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sandbox != open.Sandbox {
		return driver.ErrStopped
	}
	if !slices.ContainsFunc(attachments, func(file *corev1.File) bool { return !s.attached[file.GetId()] }) {
		return nil
	}
	if err := checkNames(attachments); err != nil {
		return authorError{fault.Failed, err}
	}
	present, err := s.sandbox.ListFiles(ctx, driver.Attachments)
	if err != nil {
		return err
	}
	for _, file := range attachments {
		if !s.attached[file.GetId()] && !slices.Contains(present, driver.File{Path: file.GetName(), Size: file.GetSize()}) {
			if err := r.fetch(ctx, s.sandbox, tenant, file); err != nil {
				return err
			}
		}
		s.attached[file.GetId()] = true
	}
	return nil
}

func checkNames(attachments []*corev1.File) error {
	ids := map[string]string{}
	for _, file := range attachments {
		if err := files.CheckName(file.GetName()); err != nil {
			return err
		}
		if id, taken := ids[file.GetName()]; taken && id != file.GetId() {
			return fmt.Errorf("two attachments are named %q, and %s can hold only one; rename the other", file.GetName(), driver.Attachments)
		}
		ids[file.GetName()] = file.GetId()
	}
	return nil
}

func (r *Runner) fetch(ctx context.Context, sandbox driver.Sandbox, tenant string, file *corev1.File) error {
	_, content, err := r.files.Get(ctx, tenant, file.GetId())
	if err == nil {
		err = sandbox.WriteFile(ctx, path.Join(driver.Attachments, file.GetName()), content)
	}
	if diskFull(err) {
		err = noRoomError{file.GetSize(), err}
	}
	if err != nil {
		return fmt.Errorf("fetching the attachment %q: %w", file.GetName(), err)
	}
	return nil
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
		if err := r.files.CheckSize(file.Path, file.Size); err != nil {
			return nil, err
		}
		paths[i] = file.Path
	}
	stored := make([]*corev1.File, len(paths))
	for i, name := range files.NamesFor(paths) {
		err := r.untilStored(ctx, id, func() (err error) {
			stored[i], err = r.store(ctx, sandbox, id.Tenant, path.Join(dir, paths[i]), name)
			return err
		})
		if err != nil {
			return nil, errors.Join(fmt.Errorf("storing the output %q: %w", paths[i], err), r.files.Discard(ctx, id.Tenant, stored[:i]))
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
	return r.files.Put(ctx, tenant, name, "", content)
}
