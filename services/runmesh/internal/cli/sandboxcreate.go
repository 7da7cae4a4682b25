package cli

import (
	"context"
	"encoding"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/internal/units"
)

func sandboxesCreateCommand(c console) *cobra.Command {
	var (
		p            place
		asJSON       bool
		lifetime     units.Duration
		memory, disk units.Size
		hosts        []string
	)
	request := &sandboxv1.CreateSandboxRequest{Env: map[string]string{}, Labels: map[string]string{}, Limits: &sandboxv1.Limits{}}
	command := &cobra.Command{
		Use:   "create",
		Short: "Start a sandbox and print its id",
		Example: `  id=$(runmesh sandboxes create --lifetime 2h --label team=data --allow pypi.org --allow '*.pythonhosted.org')
  runmesh sandboxes exec "$id" 'python3 --version'`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			request.Limits.Memory, request.Limits.Disk, request.Network = int64(memory), int64(disk), allowing(hosts)
			if command.Flags().Changed("lifetime") {
				request.Lifetime = durationpb.New(time.Duration(lifetime))
			}
			return c.withMesh(command.Context(), &p, acts, func(ctx context.Context, s server) error {
				sandbox, err := s.CreateSandbox(ctx, request)
				if err != nil {
					return err
				} else if !asJSON {
					_, err = fmt.Fprintln(c.raw, cell(sandbox.ID))
					return err
				}
				described, err := sandbox.Get(ctx)
				if err != nil {
					return err
				}
				return c.writeJSON(described)
			})
		},
	}
	flags := command.Flags()
	flags.StringVar(&request.Provider, "provider", "", "use the provider `NAME`, and not the server's default")
	flags.StringVar(&request.Image, "image", "", "the root file system: an OCI `IMAGE`, or a template of the provider")
	flags.StringVar(&request.From, "from", "", "start from a `SNAPSHOT`: NAME, NAME@VERSION or a run's id")
	flags.Var(assignments(request.GetEnv()), "env", "a variable for every command; may be repeated")
	flags.StringArrayVar(&request.Secrets, "secret", nil, "make the secret `NAME` a variable; may be repeated")
	flags.Var(assignments(request.GetLabels()), "label", "a label to find it by; may be repeated")
	flags.Var(textFlag{&lifetime}, "lifetime", "kill it after this `DURATION` (default 1h)")
	flags.StringArrayVar(&hosts, "allow", nil, "let it reach `HOST`, '*.DOMAIN', or with '*' every public host; may be repeated")
	flags.Var(textFlag{&memory}, "memory", "limit its memory to `SIZE`, like 512MiB")
	flags.Var(textFlag{&disk}, "disk", "limit its files to `SIZE`")
	flags.Float64Var(&request.Limits.Cpus, "cpus", 0, "limit it to `N` CPUs' worth of time")
	flags.Int32Var(&request.Limits.Pids, "pids", 0, "limit it to `N` processes and threads")
	flags.BoolVar(&request.Desktop, "desktop", false, "give it a screen")
	addJSONFlag(command, &asJSON)
	p.addFlags(command)
	return command
}

func allowing(hosts []string) *sandboxv1.Network {
	if len(hosts) == 0 {
		return nil
	}
	network := &sandboxv1.Network{}
	for _, host := range hosts {
		network.Allow = append(network.Allow, &sandboxv1.HostRule{Host: host})
	}
	return network
}

// textFlag is a flag that reads its value as a workflow file would.
type textFlag struct{ encoding.TextUnmarshaler }

func (f textFlag) Set(text string) error { return f.UnmarshalText([]byte(text)) }
func (textFlag) Type() string            { return "text" }
func (textFlag) String() string          { return "" }
