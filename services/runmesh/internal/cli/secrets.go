package cli

import (
	"context"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	secretv1 "github.com/runmesh/runmesh/gen/go/runmesh/secret/v1"
	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func secretsCommand(c console) *cobra.Command {
	return noun("secrets", "Store, list and delete secrets", secretsSetCommand(c), secretsListCommand(c), secretsDeleteCommand(c))
}

func secretsSetCommand(c console) *cobra.Command {
	var (
		p       place
		options client.SecretOptions
	)
	command := &cobra.Command{
		Use:     "set NAME",
		Short:   "Store a secret, whose value comes from standard input or a prompt",
		Example: "  runmesh secrets set PAGER_KEY --host pager.example.com < key.txt",
		Args: cobra.MatchAll(atLeastOne("the secret"), func(_ *cobra.Command, args []string) error {
			// The usual refusal would repeat the value.
			if len(args) > 1 || strings.Contains(args[0], "=") {
				return usagef("a value is never an argument, which other users and the shell's history can see; pipe it in, or type it at the prompt")
			}
			return nil
		}),
		ValidArgsFunction: firstArgument(completeFromMesh(&p, secretNames)),
		RunE: func(command *cobra.Command, args []string) error {
			value, err := c.readSecret(command.Context(), args[0])
			if err != nil {
				return err
			}
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				secret, err := s.PutSecret(ctx, args[0], value, options)
				if err != nil {
					return err
				}
				c.done("stored " + secret.GetName())
				if len(options.Hosts) == 0 && !options.AllowEnv {
					c.note("with no --host it is sent nowhere, and serves only to check webhooks' signatures")
				}
				return nil
			})
		},
	}
	command.Flags().StringSliceVar(&options.Hosts, "host", nil, "let it be sent to `HOST`, like api.example.com or '*.example.com'; may be repeated")
	command.Flags().BoolVar(&options.AllowEnv, "allow-env", false, "let it be put in a sandbox's environment")
	p.addFlags(command)
	return command
}

// readSecret leaves out the one line break that ends a file or an echo.
func (c console) readSecret(ctx context.Context, name string) (string, error) {
	// The server has the exact limit. This one only stops a file given by mistake.
	const most = units.MiB
	var data []byte
	var err error
	if terminal.CanAsk() {
		data, err = c.log.AskHidden(ctx, "Value of "+cell(name)+": ")
	} else {
		data, err = io.ReadAll(io.LimitReader(os.Stdin, int64(most)+1))
	}
	if err != nil {
		return "", err
	}
	if units.Size(len(data)) > most {
		return "", usagef("standard input has over %s, which is far more than a secret may", most)
	}
	value, err := plaintext.Decode(data)
	if err != nil {
		return "", usagef("the value is not text; encode it first, as with base64")
	}
	if value = strings.TrimSuffix(value, "\n"); value == "" {
		return "", usagef("the value is empty; pipe it in, or type it at the prompt")
	}
	return value, nil
}

func secretsListCommand(c console) *cobra.Command {
	l := listing[*secretv1.Secret]{
		empty:  "no secrets",
		fetch:  func(ctx context.Context, s server) iter.Seq2[*secretv1.Secret, error] { return s.Secrets(ctx) },
		reply:  func(all []*secretv1.Secret) proto.Message { return &secretv1.ListSecretsResponse{Secrets: all} },
		header: []string{"NAME", "ENV", "STORED", "HOSTS"},
		rows: func(secret *secretv1.Secret) [][]string {
			env := "no"
			if secret.GetAllowEnv() {
				env = "yes"
			}
			return [][]string{{cell(secret.GetName()), env, localTime(secret.GetUpdateTime()), cell(strings.Join(secret.GetHosts(), ","))}}
		},
	}
	return l.command(c, "List the secrets, without their values")
}

func secretsDeleteCommand(c console) *cobra.Command {
	var p place
	command := &cobra.Command{
		Use:               "delete NAME",
		Short:             "Delete a secret",
		Args:              exactlyOne("the secret"),
		ValidArgsFunction: firstArgument(completeFromMesh(&p, secretNames)),
		RunE: func(command *cobra.Command, args []string) error {
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error {
				err := s.DeleteSecret(ctx, args[0])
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

func secretNames(ctx context.Context, s server) (words []cobra.Completion, err error) {
	secrets, _, err := collect(s.Secrets(ctx), 0)
	for _, secret := range secrets {
		words = append(words, cell(secret.GetName()))
	}
	return words, err
}
