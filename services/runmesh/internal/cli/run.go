package cli

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/config"
)

type runRequest struct {
	following
	input       string
	attachments []string
	snapshot    bool
	checkpoint  *string
	options     client.StartOptions
}

func runCommand(c console) *cobra.Command {
	var r runRequest
	command := &cobra.Command{
		Use:   "run FILE|REF",
		Short: "Run a workflow and print its output",
		Long: `Run a workflow: a file, or a registered NAME, NAME@VERSION or NAME@DIGEST.

Progress goes to standard error, and the run's output to standard output as JSON.
On a terminal it asks for the run's approvals, reviews and answers.
Ctrl-C cancels the run and waits for its finally, and a second Ctrl-C leaves at once.`,
		Example: `  runmesh run workflow.yaml --input '{"city": "Oslo"}'
  runmesh run report@1.2 --input @request.json --attach sales.csv --out charts > report.json
  runmesh run fix.yaml --workspace . --exclude testdata/ --apply`,
		Args:              exactlyOne("a workflow file or a registered workflow"),
		ValidArgsFunction: completeRunnable(&r.place),
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("snapshot") {
				r.options.Snapshot = &r.snapshot
			}
			if err := r.sync.checkSendFlags(command); err != nil {
				return err
			}
			return c.run(command.Context(), args[0], &r)
		},
	}
	flags := command.Flags()
	flags.StringVar(&r.input, "input", "{}", "the run's input, as `JSON` or as @FILE")
	flags.StringArrayVar(&r.attachments, "attach", nil, "put `FILE` in the run's sandbox; may be repeated")
	flags.StringVar(&r.options.Model, "model", "", "give every agent the model `REF`: PROVIDER/MODEL or an alias")
	flags.StringVar(&r.options.IdempotencyKey, "idempotency-key", "", "start one run for this `KEY`, however often the command is repeated")
	flags.BoolVar(&r.snapshot, "snapshot", false, "keep a snapshot of the sandbox, or with =false none, whatever the workflow says")
	flags.Func("agent-checkpoint", "have an agent go on from `FILE`, which \"runmesh runs checkpoint\" wrote", verbatimSetter(&r.checkpoint))
	r.sync.addSendFlags(command)
	r.addFollowFlags(command)
	r.addFlags(command)
	return command
}

// refPattern is what a name or a reference looks like, as against the path of a file.
var refPattern = regexp.MustCompile(`^[a-z0-9_-]+(@.+)?$`)

func namesFile(subject string) bool {
	info, err := os.Stat(subject)
	return err == nil && !info.IsDir() || !refPattern.MatchString(subject)
}

// workflowFinder returns a definition from a mesh, where it first registers one that is a file.
type workflowFinder func(context.Context, server) (*workflowv1.Workflow, error)

// findWorkflow reads a subject that is a file, so that a bad one needs no mesh.
func (p *place) findWorkflow(subject string) (workflowFinder, error) {
	if !namesFile(subject) {
		return func(ctx context.Context, s server) (*workflowv1.Workflow, error) { return s.Workflow(ctx, subject) }, nil
	}
	p.workflowFile = subject
	file := readWorkflow(subject, p.limits())
	return func(ctx context.Context, s server) (*workflowv1.Workflow, error) { return register(ctx, s, file) }, file.err
}

func (c console) run(ctx context.Context, subject string, r *runRequest) error {
	find, err := r.findWorkflow(subject)
	if err != nil {
		return err
	}
	limits := r.limits()
	if r.options.Input, err = readJSON("--input", r.input, limits); err != nil {
		return err
	}
	if r.checkpoint != nil {
		if r.options.AgentCheckpoint, err = readCheckpoint(*r.checkpoint, limits); err != nil {
			return err
		}
	}
	if err := checkAttachments(r.attachments); err != nil {
		return err
	}
	if r.sync.dir != "" {
		if err := r.sync.open(&r.place); err != nil {
			return err
		}
		defer r.sync.folder.Close()
		if err := r.sync.scan(ctx); err != nil {
			return err
		}
	}
	if err := makeOutFolder(r.out); err != nil {
		return err
	}

	return c.withMesh(ctx, &r.place, need{advance: true}, func(ctx context.Context, s server) error {
		workflow, err := find(ctx, s)
		if err != nil {
			return err
		}
		return c.start(ctx, s, workflow, r)
	})
}

// start runs a workflow, and follows the run to its end.
func (c console) start(ctx context.Context, s server, workflow *workflowv1.Workflow, r *runRequest) (err error) {
	key := r.options.IdempotencyKey
	if err := r.checkRepeat(s, workflow.GetName(), key); err != nil {
		return err
	}
	if r.options.Workspace, err = c.sendWorkspace(ctx, s, workflow, &r.following); err != nil {
		return err
	}
	for _, path := range r.attachments {
		id, err := upload(ctx, s, path)
		if err != nil {
			return err
		}
		r.options.Attachments = append(r.options.Attachments, id)
	}
	return c.launch(ctx, s, &r.following, key, func(ctx context.Context) (*runv1.Run, error) {
		return s.Start(ctx, client.Ref(workflow), r.options)
	})
}

// launch follows the run that start begins, which is this command's to cancel. key is its idempotency key, if it has one.
func (c console) launch(ctx context.Context, s server, f *following, key string, start func(context.Context) (*runv1.Run, error)) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// An interrupt now would leave a run whose id nobody knows.
	run, err := start(s.lifetime)
	if err != nil {
		return err
	}
	c.remember(s, &f.place, unfinished{Run: run.GetId(), Workflow: run.GetWorkflow(), Key: key})
	ctx, release := cancelOnInterrupt(ctx, s, run.GetId())
	defer release()
	return c.follow(ctx, s, f, run)
}

// readJSON reads the value of a flag that takes JSON or @FILE.
func readJSON(flag, value string, limits config.Limits) (json.RawMessage, error) {
	text, origin, hint := value, flag, `; quote it like '{"key": "value"}', or name a file with @FILE`
	if path, isFile := strings.CutPrefix(value, "@"); isFile {
		var err error
		if text, err = readText(path, "run_input", limits.RunInput, limits); err != nil {
			return nil, err
		}
		origin, hint = path, ""
	}
	compact, err := jsontext.Compact(text)
	if err != nil {
		return nil, usagef("%s is not JSON: %w%s", origin, err, hint)
	}
	return json.RawMessage(compact), nil
}

// checkAttachments finds the mistakes that should not wait for a long upload.
func checkAttachments(paths []string) error {
	byName := map[string]string{}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return badFile(err)
		}
		if info.IsDir() {
			return usagef("%s is a folder; --attach takes one file at a time", path)
		}
		name := filepath.Base(path)
		if other, taken := byName[name]; taken {
			return usagef("%s and %s would both be %s in the sandbox; rename one", other, path, name)
		}
		byName[name] = path
	}
	return nil
}

func upload(ctx context.Context, s server, path string) (id string, err error) {
	content, err := os.Open(path)
	if err != nil {
		return "", badFile(err)
	}
	defer content.Close()
	file, err := s.Upload(ctx, strings.ToValidUTF8(filepath.Base(path), "_"), content)
	if err != nil {
		return "", about(path, err)
	}
	return file.GetId(), nil
}
