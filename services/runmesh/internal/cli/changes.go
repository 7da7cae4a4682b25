package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize/english"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
	"github.com/runmesh/runmesh/services/runmesh/internal/workspace"
)

// mostChangesShown is the length of a summary that nobody asked for.
const mostChangesShown = 30

// checkPatchFile lets an empty file pass, such as mktemp makes.
func checkPatchFile(path string) error {
	switch info, err := os.Stat(path); {
	case path == "":
	case path == standardOutput:
		return usagef("standard output is for the run's output; give --patch a file")
	case err == nil && (info.Size() > 0 || !info.Mode().IsRegular()):
		return usagef("%s is there already; delete it, or give --patch another file", path)
	case errors.Is(err, fs.ErrNotExist):
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return usagef("%s cannot be written: %v", path, errors.Unwrap(err))
		}
	case err != nil:
		return badFile(err)
	}
	return nil
}

// bringBack tells what a run that has ended did to its workspace, and saves or applies that if asked to.
func (c console) bringBack(ctx context.Context, s server, f *following, runID string, completed bool) error {
	// Standard output is the run's.
	c.out = c.log
	w := &f.sync
	later := fmt.Sprintf("To see the patch, and to apply it:\n  %s\n  %s",
		f.commandLine("runs", "patch", runID), f.commandLine("runs", "apply", runID, cmp.Or(w.dir, "DIR")))
	result, err := workspace.Fetch(ctx, s.Client, runID, 0, workspace.Selection{Limit: w.limit()})
	if err != nil {
		err = fmt.Errorf("the workspace's changes did not come back: %s\n%s", status.Convert(err).Message(), later)
		if w.apply || w.patch != "" {
			return err
		}
		c.log.Linef("%s %s", markWarning, terminal.Text(err.Error()))
		return nil
	}
	c.summarize(result, mostChangesShown)
	if w.patch != "" {
		if err = checkPatchFile(w.patch); err == nil {
			err = c.save(destination{path: w.patch, force: true}, "", workspace.Patch(result.Changes))
		}
	}
	switch {
	case err != nil, len(result.Changes) == 0:
	case w.apply && completed:
		err = c.apply(w, result)
	case w.apply:
		c.log.Linef("Nothing was applied, because the run did not complete. %s", terminal.Text(later))
	default:
		c.log.Linef("%s", terminal.Text(later))
	}
	if err != nil {
		return fmt.Errorf("%w\nThe run keeps its changes. %s", err, later)
	}
	return nil
}

func (c console) summarize(result *workspace.Result, most int) {
	counts := map[string]int{}
	var rows [][]string
	for _, change := range result.Changes {
		verb := "changed"
		if change.Before.Mode == 0 {
			verb = "created"
		} else if change.After.Mode == 0 {
			verb = "deleted"
		}
		if counts[verb]++; len(rows) < most {
			rows = append(rows, []string{"  " + verb, workspace.Quote(change.Path), describeChange(change)})
		}
	}
	var facts []string
	for _, verb := range []string{"created", "changed", "deleted"} {
		if counts[verb] > 0 {
			facts = append(facts, fmt.Sprint(counts[verb], " ", verb))
		}
	}
	c.out.Linef("%s %s", terminal.Strong.Render("workspace:"), terminal.Facts(cmp.Or(terminal.Facts(facts...), "no changes"), leftOut(result.LeftOut)))
	if c.out.Table(rows); len(result.Changes) > most {
		c.out.Linef("  … and %d more, which `runmesh runs patch --summary` lists", len(result.Changes)-most)
	}
}

func describeChange(change workspace.Change) string {
	var content, mode string
	switch before, after := change.Before, change.After; {
	case after.Mode == workspace.Link:
		content = "link to " + workspace.Quote(after.Content)
	case after.Mode == 0, before.Content == after.Content:
	case before.Binary() || after.Binary():
		content = "binary, " + units.Size(len(after.Content)).String()
	default:
		added, removed := change.Lines()
		content = fmt.Sprintf("+%d -%d", added, removed)
	}
	if change.After.Mode == workspace.Executable && change.Before.Mode != workspace.Executable {
		mode = "executable"
	} else if change.After.Mode == workspace.Plain && change.Before.Mode == workspace.Executable {
		mode = "no longer executable"
	}
	return terminal.Facts(content, mode)
}

func (c console) apply(w *syncing, result *workspace.Result) error {
	applied, err := w.folder.Apply(result.Changes)
	if errors.As(err, new(workspace.ConflictError)) {
		return fmt.Errorf("%s: %w\nUndo what is in the way, or leave those paths out with --exclude", w.dir, err)
	} else if err != nil {
		return err
	}
	text := fmt.Sprintf("applied %s to %s", english.Plural(applied.Made, "change", ""), w.dir)
	if applied.Merged > 0 {
		text = terminal.Facts(text, fmt.Sprintf("%d merged with your edits", applied.Merged))
	}
	if applied.AlreadyThere > 0 {
		text = terminal.Facts(text, fmt.Sprintf("%d there already", applied.AlreadyThere))
	}
	c.done(text)
	return nil
}
