package cli

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/auth"
)

// replyCommand makes one call. With --json it prints the reply, and otherwise leaves that to show.
func replyCommand[M proto.Message](c console, call func(context.Context, server, []string) (M, error), show func(M) error) *cobra.Command {
	var p place
	var asJSON bool
	command := &cobra.Command{
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				switch reply, err := call(ctx, s, args); {
				case err != nil:
					return err
				case asJSON:
					return c.writeJSON(reply)
				default:
					return show(reply)
				}
			})
		},
	}
	addJSONFlag(command, &asJSON)
	p.addFlags(command)
	return command
}

// writeLine prints a value alone, for a shell to capture.
func (c console) writeLine(value string) error {
	_, err := fmt.Fprintln(c.raw, value)
	return err
}

func keysCreateCommand(c console) *cobra.Command {
	var tenant, role string
	var ttl units.Duration
	command := replyCommand(c, func(ctx context.Context, s server, args []string) (*keyv1.Key, error) {
		number := keyv1.Role_value["ROLE_"+strings.ToUpper(role)]
		if number == 0 {
			return nil, usagef("--role must be viewer, developer, admin or operator")
		}
		return s.CreateKey(ctx, args[0], keyv1.Role(number), client.KeyOptions{Tenant: tenant, TTL: time.Duration(ttl)})
	}, func(key *keyv1.Key) error {
		c.note(fmt.Sprintf("made %s in the tenant %s; its token is shown only this once", key.GetId(), key.GetTenant()))
		return c.writeLine(key.GetToken())
	})
	command.Use, command.Short = "create NAME", "Make an API key, and print its token"
	command.Args = exactlyOne("who the key stands for")
	command.Example = "  runmesh keys create ada --tenant acme --role admin --ttl 90d"
	command.Flags().StringVar(&role, "role", "developer", "its `ROLE`: viewer, developer, admin or operator")
	command.Flags().StringVar(&tenant, "tenant", "", "the `TENANT` that it acts in (default your own)")
	command.Flags().Var(textFlag{&ttl}, "ttl", "how long it lasts, as a `DURATION` like 12h or 90d (default as long as your own)")
	return command
}

func keysListCommand(c console) *cobra.Command {
	var tenant string
	l := listing[*keyv1.Key]{
		empty:  "no keys",
		fetch:  func(ctx context.Context, s server) iter.Seq2[*keyv1.Key, error] { return s.Keys(ctx, tenant) },
		reply:  func(all []*keyv1.Key) proto.Message { return &keyv1.ListKeysResponse{Keys: all} },
		header: []string{"ID", "TENANT", "NAME", "ROLE", "MADE", "STATE"},
		rows: func(k *keyv1.Key) [][]string {
			return [][]string{{cell(k.GetId()), cell(k.GetTenant()), cell(k.GetName()), auth.RoleName(k.GetRole()), localTime(k.GetCreateTime()), keyState(k)}}
		},
	}
	command := l.command(c, "List API keys, oldest first")
	command.Flags().StringVar(&tenant, "tenant", "", "those of `TENANT`, or of all with "+client.AllTenants+" (default your own)")
	return command
}

func keyState(key *keyv1.Key) string {
	switch end := key.GetExpireTime(); {
	case key.GetRevokeTime() != nil:
		return "revoked"
	case end == nil:
		return "active"
	case time.Now().Before(end.AsTime()):
		return "active until " + localTime(end)
	default:
		return "expired"
	}
}

func keysRevokeCommand(c console) *cobra.Command {
	command := replyCommand(c, func(ctx context.Context, s server, args []string) (*keyv1.Key, error) {
		return s.RevokeKey(ctx, args[0])
	}, func(key *keyv1.Key) error {
		c.done("revoked " + cell(key.GetId()))
		return nil
	})
	command.Use, command.Short = "revoke ID", "End an API key and the run tokens and sessions that it issued"
	command.Args = exactlyOne("the key, by its id")
	return command
}

func getCaller(ctx context.Context, s server, _ []string) (*keyv1.GetCallerResponse, error) {
	return s.Caller(ctx)
}

func keysWhoamiCommand(c console) *cobra.Command {
	command := replyCommand(c, getCaller, func(caller *keyv1.GetCallerResponse) error {
		var r record
		r.add("tenant", caller.GetTenant())
		r.add("name", caller.GetName())
		r.add("role", auth.RoleName(caller.GetRole()))
		r.add("key", caller.GetKeyId())
		r.add("mesh", caller.GetMeshDid())
		c.out.Table(r)
		return nil
	})
	command.Use, command.Short = "whoami", "Say who your token stands for"
	return command
}

func keysMeshCommand(c console) *cobra.Command {
	command := replyCommand(c, getCaller, func(caller *keyv1.GetCallerResponse) error { return c.writeLine(caller.GetMeshDid()) })
	command.Use, command.Short = "mesh", "Print the mesh's public key, as a DID"
	return command
}

func runsTokenCommand(c console) *cobra.Command {
	var rights []string
	var ttl units.Duration
	command := replyCommand(c, func(ctx context.Context, s server, args []string) (*keyv1.CreateRunTokenResponse, error) {
		options := client.RunTokenOptions{TTL: time.Duration(ttl)}
		for _, right := range rights {
			number := keyv1.RunRight_value["RUN_RIGHT_"+strings.ToUpper(right)]
			if number == 0 {
				return nil, usagef("--allow takes approve, signal, steer and cancel, not %.40q", right)
			}
			options.Rights = append(options.Rights, keyv1.RunRight(number))
		}
		return s.CreateRunToken(ctx, args[0], options)
	}, func(reply *keyv1.CreateRunTokenResponse) error { return c.writeLine(reply.GetToken()) })
	command.Use, command.Short = "token ID", "Print a short-lived token for one run, which is safe to hand to a browser"
	command.Args = exactlyOne("the run, by its id")
	command.Example = "  runmesh runs token run_ID --allow approve --ttl 1h"
	command.Flags().StringSliceVar(&rights, "allow", nil, "`RIGHTS` beyond reading: approve, signal, steer, cancel")
	command.Flags().Var(textFlag{&ttl}, "ttl", "how long it lasts, as a `DURATION` of up to 1d (default 15m)")
	return command
}
