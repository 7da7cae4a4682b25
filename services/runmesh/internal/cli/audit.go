package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/identity"
	"github.com/runmesh/runmesh/services/internal/audit"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func runsExportCommand(c console) *cobra.Command {
	var p place
	command := onRun(&p, "export", "Print a run's signed record", func(ctx context.Context, id string) error {
		return c.withMesh(ctx, &p, answers, func(ctx context.Context, s server) error {
			return s.Export(ctx, id, c.raw)
		})
	})
	command.Long = `Print a run's signed record, as far as the run has come: a line of JSON for each commit.
It is redacted as every read is. "runmesh runs verify" checks it.`
	command.Example = "  runmesh runs export run_ID > record.jsonl"
	return command
}

func runsVerifyCommand(c console) *cobra.Command {
	var (
		key    string
		asJSON bool
	)
	command := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check a run's record, with no server",
		Long: `Check that a file from "runmesh runs export" is whole and unchanged, and that each agent in it
has a signed lineage back to the principal who started the run. A FILE of - is standard input.

The key is the mesh's, which "runmesh keys mesh" prints. Get it from the mesh's operator, and not
from whoever gave you the file. The exit code is 1 if the check fails.`,
		Args: exactlyOne("a record's file"),
		RunE: func(_ *cobra.Command, args []string) error {
			mesh, err := meshKey(key)
			if err != nil {
				return err
			}
			file := os.Stdin
			if args[0] != "-" {
				if file, err = os.Open(args[0]); err != nil {
					return badFile(err)
				}
				defer file.Close()
			}
			report, err := audit.Verify(file, mesh)
			if err != nil {
				return exitf(exitFailed, "%s: %w", args[0], err)
			}
			if asJSON {
				return terminal.WriteJSON(c.raw, []byte(jsontext.Of(report)))
			}
			c.showReport(report)
			return nil
		},
	}
	addMeshKeyFlag(command, &key)
	addJSONFlag(command, &asJSON)
	return command
}

func addMeshKeyFlag(command *cobra.Command, key *string) {
	command.Flags().StringVar(key, "key", "", "the mesh's public key, as a `DID` or @FILE (default $RUNMESH_MESH_KEY)")
}

// meshKey returns the DID that a --key flag stands for.
func meshKey(flag string) (did string, err error) {
	if did = cmp.Or(flag, os.Getenv("RUNMESH_MESH_KEY")); did == "" {
		return "", usagef("give the mesh's public key with --key or RUNMESH_MESH_KEY; `runmesh keys mesh` prints it")
	}
	if path, ok := strings.CutPrefix(did, "@"); ok {
		if did, err = plaintext.Read(path, units.KiB); err != nil {
			return "", badFile(err)
		}
	}
	did = strings.TrimSpace(did)
	if _, err := identity.PublicKey(did); err != nil {
		return "", usagef("--key: %w", err)
	}
	return did, nil
}

func (c console) showReport(report audit.Report) {
	var r record
	if report.End == "" {
		c.done("verified as far as it goes: the run had not ended, and has no seal yet")
	} else {
		c.done("verified, and sealed by the mesh")
	}
	r.add("run", report.Run)
	r.add("tenant", report.Tenant)
	r.add("workflow", report.Workflow)
	r.add("principal", report.Principal)
	r.add("end", report.End)
	r.add("content", fmt.Sprintf("commits: %d, events: %d, of which redacted: %d", report.Commits, report.Events, report.Redacted))
	r.add("hash", fmt.Sprintf("%x", []byte(report.Hash)))
	for _, agent := range report.Agents {
		r.add("agent", terminal.Facts(agent.ID, agent.DID, strings.Join(agent.Scopes, " ")))
	}
	c.out.Table(r)
}
