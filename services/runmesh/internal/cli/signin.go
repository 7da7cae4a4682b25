package cli

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/pkg/client"
)

func consoleCommand(c console) *cobra.Command {
	var (
		p    place
		base string
	)
	command := &cobra.Command{
		Use:   "console",
		Short: "Print a link that signs in to the web console",
		Long: `Print a link that signs in to the web console, with the tenant, name and role of your token.
It works once, within 15 minutes.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if given, err := url.Parse(base); base != "" && (err != nil || given.Host == "" || given.Scheme != "http" && given.Scheme != "https") {
				return usagef("--url is %.200q; write that of the server's HTTP port, like https://mesh.example.com", base)
			}
			return c.withServer(command.Context(), &p, func(ctx context.Context, s server) error {
				if base == "" && s.local.HTTP == "" {
					return usagef("RUNMESH_ADDR names only the gRPC port; give the URL of the server's HTTP port with --url")
				}
				link, err := signInLink(ctx, s, cmp.Or(base, s.local.URL()))
				if err != nil {
					return err
				}
				return c.writeLine(link)
			})
		},
	}
	command.Flags().StringVar(&base, "url", "", "the `URL` of the server's HTTP port (default that of runmesh dev)")
	p.addFlags(command)
	return command
}

// signInLink has its ticket in the fragment, which a browser sends to no server and so to no log.
func signInLink(ctx context.Context, s server, base string) (string, error) {
	made, err := s.CreateTicket(ctx, client.TicketOptions{})
	return strings.TrimSuffix(base, "/") + "/console/#ticket=" + made.GetTicket(), err
}
