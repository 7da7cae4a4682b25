// Package cli is the runmesh command line.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// console is where commands write. Results go to standard output, and all else to log.
type console struct {
	// raw takes JSON and files, which no style may touch, and out takes text for people.
	raw      io.Writer
	out, log *terminal.Writer
}

// note tells the user something that is neither a result nor an error.
func (c console) note(text string) {
	c.log.Linef("%s", terminal.Faint.Render(terminal.Line(text)))
}

// errInterrupted is the cause of a Ctrl-C, which is a person's wish. SIGTERM may be only a shutdown.
var errInterrupted = fmt.Errorf("interrupted: %w", context.Canceled)

// Main runs the process's command line, and returns its exit code. The first SIGINT or SIGTERM
// lets the command stop in good order, and the second ends the process at once.
func Main(version string) int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// A reader that goes away must not end a mesh. Commands would inherit signal.Ignore.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		if <-signals == os.Interrupt {
			cancel(errInterrupted)
		}
		cancel(nil)
		<-signals
		os.Exit(exitCancelled)
	}()

	c := console{raw: os.Stdout, out: terminal.NewWriter(os.Stdout), log: terminal.NewWriter(os.Stderr)}
	root := rootCommand(c, buildVersion(version))
	understood := false
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !understood {
		err = usagef("%s\nRun `%s --help` for usage.", strings.TrimSpace(err.Error()), command.CommandPath())
	}
	return c.report(err)
}

func rootCommand(c console, version string) *cobra.Command {
	root := &cobra.Command{
		Use:   "runmesh",
		Short: "Run AI agents and workflows durably",
		Long: `runmesh runs AI agents and workflows durably.

Commands use the server at RUNMESH_ADDR with the token in RUNMESH_TOKEN; else a running
"runmesh dev"; else a mesh of their own on the same data folder, so that every run is kept.`,
		Example:       "  runmesh init hello\n  runmesh run hello/workflow.yaml",
		Version:       version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	add := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	add("Write and run:", initCommand(c), validateCommand(c), graphCommand(c), runCommand(c), testCommand(c), registerCommand(c))
	add("Look up and control:", consoleCommand(c), watchCommand(c), runsCommand(c), approvalsCommand(c), conversationsCommand(c), workflowsCommand(c), triggersCommand(c), queuesCommand(c), workersCommand(c), modelsCommand(c))
	add("Sandboxes:", sandboxesCommand(c), snapshotsCommand(c))
	add("Operate:", devCommand(c), serveCommand(), secretsCommand(c), keysCommand(c), webhooksCommand(c), backupCommand(c), restoreCommand(c), doctorCommand(c))
	root.AddCommand(versionCommand(c, version))
	return root
}

// noun groups verbs. Left to itself, cobra would answer an unknown verb with help and success.
func noun(use, short string, verbs ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use:   use + " VERB",
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(verbs...)
	return command
}
