package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/identity"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func keysVerifyCommand(c console) *cobra.Command {
	var (
		key    string
		asJSON bool
	)
	command := &cobra.Command{
		Use:   "verify TOKEN",
		Short: "Check which agent signed a call, with no server",
		Long: `Check the token that a tool with "identity: true" got with a call, and show
its lineage back to the principal who started the run. A TOKEN of - is standard input.

The key is the mesh's, which "runmesh keys mesh" prints. The exit code is 1 if the check fails.`,
		Args:              exactlyOne("a call's token"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			call, err := verifyCall(args[0], key)
			if err != nil {
				return err
			}
			if asJSON {
				return terminal.WriteJSON(c.raw, []byte(jsontext.Of(map[string]any{"call": call, "lineage": call.Lineage})))
			}
			c.showCall(call)
			return nil
		},
	}
	addMeshKeyFlag(command, &key)
	addJSONFlag(command, &asJSON)
	return command
}

func verifyCall(token, keyFlag string) (*identity.Call, error) {
	mesh, err := meshKey(keyFlag)
	if err != nil {
		return nil, err
	}
	if token == "-" {
		text, err := io.ReadAll(io.LimitReader(os.Stdin, int64(units.MiB)))
		if err != nil {
			return nil, badFile(err)
		}
		token = string(text)
	}
	verifier, err := identity.NewVerifier(mesh)
	if err != nil {
		return nil, err
	}
	call, err := verifier.Call(strings.TrimSpace(token), time.Now())
	if err != nil {
		return nil, exitf(exitFailed, "the token is refused: %w", err)
	}
	return call, nil
}

func (c console) showCall(call *identity.Call) {
	c.done("verified, back to the mesh's key")
	var r record
	r.add("tenant", call.Lineage.Root().Tenant)
	r.add("principal", call.Lineage.Root().Principal)
	for _, link := range call.Lineage[1:] {
		r.add("through", terminal.Facts(link.Run, cmp.Or(link.Agent, "its own steps"), link.Subject))
	}
	r.add("scopes", strings.Join(call.Lineage.Actor().Scopes, " "))
	r.add("call", fmt.Sprintf("%s, attempt %d", call.ID, call.Attempt))
	r.add("tool", call.Tool)
	r.add("audience", strings.Join(call.Audience, " "))
	if call.IssuedAt != nil {
		r.add("signed", call.IssuedAt.UTC().Format(time.RFC3339))
	}
	c.out.Table(r)
}
