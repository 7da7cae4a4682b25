package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
	"github.com/runmesh/runmesh/services/runmesh/internal/workspace"
)

const defaultWorkspaceLimit = 256 * units.MiB

// syncing is what a command does with a run's workspace. The zero value only tells what changed.
type syncing struct {
	dir    string
	chosen workspace.Selection
	// patch is the file to save the changes in, or empty.
	patch string
	apply bool

	folder  *workspace.Folder
	listing *workspace.Listing
	// oneWay means that the user has been told that nothing can come back.
	oneWay bool
}

func (w *syncing) addSelectionFlags(command *cobra.Command) {
	filter := func(include bool) func(string) error {
		return func(text string) error {
			parsed, err := workspace.ParseFilter(include, text)
			w.chosen.Filters = append(w.chosen.Filters, parsed)
			return err
		}
	}
	flags := command.Flags()
	flags.Func("exclude", "leave out the workspace's files that match `PATTERN`, a line as in .gitignore; may be repeated", filter(false))
	flags.Func("include", "take those that match `PATTERN`, though .gitignore or an earlier --exclude covers them; may be repeated", filter(true))
	flags.Func("workspace-limit", fmt.Sprintf("refuse a workspace, or changes to one, of more than `SIZE` (default %s)", defaultWorkspaceLimit),
		func(text string) error { return w.chosen.Limit.UnmarshalText([]byte(text)) })
}

func (w *syncing) addSendFlags(command *cobra.Command) {
	command.Flags().StringVar(&w.dir, "workspace", "", "start the sandbox's /workspace as a copy of `DIR`, and tell what the run changes in it")
	_ = command.MarkFlagDirname("workspace")
	w.addSelectionFlags(command)
	command.Flags().StringVar(&w.patch, "patch", "", "save the workspace's changes in `FILE`, as a patch in git's format")
	command.Flags().BoolVar(&w.apply, "apply", false, "apply the workspace's changes to its folder, if the run completes")
}

// checkSendFlags also catches a --workspace whose variable was not set.
func (w *syncing) checkSendFlags(command *cobra.Command) error {
	for _, name := range []string{"workspace", "include", "exclude", "workspace-limit", "patch", "apply"} {
		if w.dir == "" && command.Flags().Changed(name) {
			return usagef("--%s needs a folder; name one with --workspace DIR", name)
		}
	}
	return nil
}

func (w *syncing) limit() units.Size {
	return cmp.Or(w.chosen.Limit, defaultWorkspaceLimit)
}

func (w *syncing) open(p *place) (err error) {
	// With no data folder there is none to keep out.
	own, _ := p.dataDir()
	w.folder, err = workspace.Open(w.dir, func(path string) bool { return mesh.IsDataDir(path) || sameFile(path, own) })
	if err != nil {
		return badFile(err)
	}
	return nil
}

// scan finds the mistakes that should not wait for a mesh.
func (w *syncing) scan(ctx context.Context) (err error) {
	if err := checkPatchFile(w.patch); err != nil {
		return err
	}
	w.listing, err = w.folder.Scan(ctx, workspace.Selection{Filters: w.chosen.Filters, Limit: w.limit()})
	if err != nil && ctx.Err() == nil {
		return usagef("%s: %w", w.dir, err)
	}
	return err
}

// sendWorkspace returns the id of the archive, or nothing when there is no workspace.
func (c console) sendWorkspace(ctx context.Context, s server, workflow *workflowv1.Workflow, f *following) (id string, _ error) {
	w := &f.sync
	if w.listing == nil {
		return "", nil
	}
	if why := whyNoCheckpoints(ctx, s, workflow, f.limits()); why != "" {
		why = "the workspace's changes cannot come back, because they are read from checkpoints, and " + why
		if w.apply || w.patch != "" {
			return "", usagef("%s; leave out --apply and --patch to run it all the same", why)
		}
		w.oneWay = true
		c.warn(why)
	}
	for _, warning := range w.listing.Warnings {
		c.warn(warning)
	}
	archive, packing := io.Pipe()
	defer archive.Close()
	go func() { packing.CloseWithError(w.listing.Pack(packing)) }()
	file, err := s.Upload(ctx, "workspace.tar.gz", archive)
	if err != nil {
		return "", about("sending "+w.dir, err)
	}
	c.note(terminal.Facts("sent "+w.dir+": "+english.Plural(w.listing.Files, "file", ""), w.listing.Size.String(), leftOut(w.listing.LeftOut)))
	return file.GetId(), nil
}

// whyNoCheckpoints returns nothing if it cannot tell, and the end of the run then will.
func whyNoCheckpoints(ctx context.Context, s server, workflow *workflowv1.Workflow, limits config.Limits) string {
	stored, _ := s.Workflow(ctx, client.Ref(workflow))
	root, provider := parseDocument(stored.GetSource(), limits), ""
	if root == nil {
		return ""
	}
	for _, setting := range root.Entries("sandbox") {
		if setting.Key.Text == "checkpoints" && setting.Value.JSON() == "false" {
			return "the workflow has `checkpoints: false`"
		} else if setting.Key.Text == "provider" {
			provider = setting.Value.Text
		}
	}
	if provider == "" {
		offered, _ := s.SandboxProviders(ctx)
		for _, each := range offered {
			if each.GetIsDefault() {
				provider = each.GetName()
			}
		}
	}
	switch provider {
	case config.DockerDriver, config.E2BDriver, config.VercelDriver:
		return "the provider " + provider + " takes none"
	}
	return ""
}

func (c console) warn(text string) {
	c.log.Linef("%s %s", markWarning, terminal.Line(text))
}

func leftOut(paths []string) string {
	const most = 6
	if len(paths) == 0 {
		return ""
	}
	var names []string
	for _, path := range paths[:min(len(paths), most)] {
		names = append(names, workspace.Quote(path))
	}
	if len(paths) > most {
		names = append(names, fmt.Sprintf("and %d more", len(paths)-most))
	}
	return "left out " + strings.Join(names, ", ")
}
