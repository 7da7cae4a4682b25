package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

func keysCommand(c console) *cobra.Command {
	return noun("keys", "Issue and revoke credentials",
		keysCreateCommand(c), keysListCommand(c), keysRevokeCommand(c), keysWhoamiCommand(c), keysMeshCommand(c), keysVerifyCommand(c), keysNATSCommand(c))
}

func keysNATSCommand(c console) *cobra.Command {
	var p place
	command := &cobra.Command{
		Use:   "nats [NAME]",
		Short: "Print the NATS credentials of an event subscriber, as JSON",
		Long: `Print, as JSON, the credentials with which a JetStream subscriber reads events.

Each NAME has its own position in the stream. The credentials end when the API key in use does.
The default name is "events".`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			name := append(args, "events")[0]
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				credentials, err := s.NATSCredentials(ctx, name)
				if err != nil {
					return err
				}
				if s.own() {
					credentials.Url = "nats://" + mesh.DefaultNATS
					c.note("no server is running, so the url is where `runmesh dev` listens by default")
				}
				return c.writeJSON(credentials)
			})
		},
	}
	p.addFlags(command)
	return command
}
