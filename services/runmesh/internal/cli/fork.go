package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

// branching is what a fork and a retry have in common.
type branching struct {
	following
	model, workflow string
}

func (b *branching) addBranchFlags(command *cobra.Command) {
	command.Flags().StringVar(&b.model, "model", "", "from there on, give every agent the model `REF`: PROVIDER/MODEL or an alias")
	command.Flags().StringVar(&b.workflow, "workflow", "", "from there on, follow another definition of the workflow: a `FILE|REF`")
	_ = command.RegisterFlagCompletionFunc("workflow", func(command *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		return completeRunnable(&b.place)(command, nil, typed)
	})
	b.addFollowFlags(command)
}

// branch starts a run from another, and follows it to its end. start gets an empty ref when the
// definition stays the same.
func (c console) branch(ctx context.Context, b *branching, start func(ctx context.Context, s server, ref string) (*runv1.Run, error)) (err error) {
	var find workflowFinder
	if b.workflow != "" {
		if find, err = b.findWorkflow(b.workflow); err != nil {
			return err
		}
	}
	if err := makeOutFolder(b.out); err != nil {
		return err
	}
	return c.withMesh(ctx, &b.place, need{advance: true}, func(ctx context.Context, s server) error {
		var ref string
		if find != nil {
			workflow, err := find(ctx, s)
			if err != nil {
				return err
			}
			ref = client.Ref(workflow)
		}
		return c.launch(ctx, s, &b.following, "", func(ctx context.Context) (*runv1.Run, error) { return start(ctx, s, ref) })
	})
}

func runsForkCommand(c console) *cobra.Command {
	var (
		b             branching
		step          string
		input, output *string
		options       client.ForkOptions
	)
	command := onRun(&b.place, "fork", "Start a run from a step of another, with all that came before", func(ctx context.Context, id string) (err error) {
		if step == "" {
			return usagef("name the step to run again with --step; to list the run's steps:\n  %s", b.commandLine("runs", "state", id))
		}
		if input != nil {
			if options.Input, err = readJSON("--input", *input, b.limits()); err != nil {
				return err
			}
		}
		if output != nil {
			if options.Output, err = readJSON("--output", *output, b.limits()); err != nil {
				return err
			}
		}
		return c.branch(ctx, &b, func(ctx context.Context, s server, ref string) (*runv1.Run, error) {
			options.Model, options.Workflow, options.Feedback = b.model, ref, strings.ToValidUTF8(options.Feedback, "\ufffd")
			return s.Fork(ctx, id, step, options)
		})
	})
	command.Long = `Start a run that keeps all that came before a step of another, files too, and runs that step again.
The other run does not change. The new one is followed as "runmesh run" follows its own.`
	command.Example = `  runmesh runs fork run_ID --step draft --model anthropic/claude-sonnet-4-5
  runmesh runs fork run_ID --step draft --keep-conversation --feedback 'Shorter, please.'
  runmesh runs fork run_ID --step 'each[3].fetch' --output @fetched.json`
	flags := command.Flags()
	flags.StringVar(&step, "step", "", "run the step at `PATH` again; with --turn it may be a sub-agent's id")
	flags.Func("turn", "keep the first `N` turns of the step's agent, and go on from there", turnSetter(&options.Turn))
	flags.Func("input", "from there on, replace the run's input with `JSON` or @FILE", verbatimSetter(&input))
	flags.Func("prompt", "replace the step's prompt with `TEXT`", textSetter(&options.Prompt))
	flags.Func("system", "replace the system prompt of its agent with `TEXT`", textSetter(&options.System))
	flags.StringVar(&options.Feedback, "feedback", "", "give that agent the message `TEXT`")
	flags.BoolVar(&options.KeepConversation, "keep-conversation", false, "have that agent go on after its last turn, with the feedback")
	flags.Func("output", "keep the step too, and replace its output with `JSON` or @FILE", verbatimSetter(&output))
	_ = command.RegisterFlagCompletionFunc("step", completeFlagWithinRun(&b.place, stepPaths))
	b.addBranchFlags(command)
	return command
}

func runsRetryCommand(c console) *cobra.Command {
	var b branching
	command := onRun(&b.place, "retry", "Start a run that keeps all that succeeded in one that did not", func(ctx context.Context, id string) error {
		return c.branch(ctx, &b, func(ctx context.Context, s server, ref string) (*runv1.Run, error) {
			return s.Retry(ctx, id, client.RetryOptions{Model: b.model, Workflow: ref})
		})
	})
	command.Long = `Start a run that keeps all that succeeded in one that failed or was cancelled, and does the rest.
The other run does not change. The new one is followed as "runmesh run" follows its own.`
	command.Example = "  runmesh runs retry run_ID\n  runmesh runs retry run_ID --workflow mended.yaml"
	b.addBranchFlags(command)
	return command
}

// verbatimSetter tells a flag that is given an empty value from one that is left out.
func verbatimSetter(value **string) func(string) error {
	return func(given string) error {
		*value = &given
		return nil
	}
}

// textSetter is verbatimSetter for text that goes to the API, which takes only UTF-8.
func textSetter(text **string) func(string) error {
	return func(given string) error { return verbatimSetter(text)(strings.ToValidUTF8(given, "\ufffd")) }
}

func turnSetter(turn **int32) func(string) error {
	return func(text string) error {
		number, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return errors.New("write how many turns to keep, from 0")
		}
		*turn = new(int32(number))
		return nil
	}
}
