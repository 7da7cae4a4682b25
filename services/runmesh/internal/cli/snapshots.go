package cli

import (
	"context"
	"iter"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
)

func snapshotsCommand(c console) *cobra.Command {
	return noun("snapshots", "List and delete the snapshots that sandboxes start from", snapshotsListCommand(c), snapshotsDeleteCommand(c))
}

func snapshotsListCommand(c console) *cobra.Command {
	var workflow string
	l := listing[*sandboxv1.Snapshot]{
		empty: "no snapshots",
		fetch: func(ctx context.Context, s server) iter.Seq2[*sandboxv1.Snapshot, error] {
			return s.Snapshots(ctx, workflow)
		},
		reply:  func(all []*sandboxv1.Snapshot) proto.Message { return &sandboxv1.ListSnapshotsResponse{Snapshots: all} },
		header: []string{"ID", "WORKFLOW", "PROVIDER", "SIZE", "TAKEN"},
		rows: func(s *sandboxv1.Snapshot) [][]string {
			return [][]string{{
				cell(s.GetId()), snapshotName(s.GetWorkflow(), s.GetVersion()), cell(s.GetProvider()),
				humanize.IBytes(uint64(s.GetSize())), localTime(s.GetCreateTime()),
			}}
		},
	}
	command := l.command(c, "List snapshots, oldest first")
	command.Flags().StringVar(&workflow, "workflow", "", "only those of the workflow `NAME`")
	return command
}

func snapshotName(workflow, version string) string {
	if version != "" {
		workflow += "@" + version
	}
	return cell(workflow)
}

func snapshotsDeleteCommand(c console) *cobra.Command {
	var p place
	command := &cobra.Command{
		Use:               "delete ID",
		Short:             "Delete a snapshot; sandboxes that have started from it keep their files",
		Args:              exactlyOne("the snapshot, by its id"),
		ValidArgsFunction: firstArgument(completeFromMesh(&p, snapshotIDs)),
		RunE: func(command *cobra.Command, args []string) error {
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				err := s.DeleteSnapshot(ctx, args[0])
				if err == nil {
					c.done("deleted " + args[0])
				}
				return err
			})
		},
	}
	p.addFlags(command)
	return command
}

func snapshotIDs(ctx context.Context, s server) (words []cobra.Completion, err error) {
	snapshots, _, err := collect(s.Snapshots(ctx, ""), 0)
	for _, snapshot := range snapshots {
		words = append(words, cobra.CompletionWithDesc(cell(snapshot.GetId()), snapshotName(snapshot.GetWorkflow(), snapshot.GetVersion())))
	}
	return words, err
}
