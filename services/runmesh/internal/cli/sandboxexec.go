package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/shell"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func sandboxesExecCommand(c console) *cobra.Command {
	var (
		timeout           units.Duration
		input, background bool
	)
	run := client.Command{Env: map[string]string{}, Stdout: c.raw, Stderr: os.Stderr}
	command := &cobra.Command{
		Use:   "exec ID SCRIPT | ID -- PROGRAM ARGUMENT...",
		Short: "Run a command in a sandbox, and exit with its code",
		Long:  "Run a command in a sandbox, and exit with its code. One argument is a script for sh, and several are\na program and its arguments. Output comes as it is written, byte for byte. Ctrl-C kills the command.",
		Args:  between(2, math.MaxInt, "the sandbox and a command"),
	}
	flags := command.Flags()
	flags.BoolVarP(&input, "stdin", "i", false, "pass standard input on")
	flags.BoolVar(&background, "background", false, "print the process's id, and leave it running")
	flags.Var(textFlag{&timeout}, "timeout", "kill it after this `DURATION`")
	flags.Var(assignments(run.Env), "env", "a variable; may be repeated")
	flags.StringVar(&run.Dir, "cwd", "", "start in `DIR`, and not in /workspace")
	return c.onSandbox(command, func(ctx context.Context, s server, sandbox client.DirectSandbox, words []string) error {
		if run.Script, run.Timeout = scriptOf(words), time.Duration(timeout); input {
			run.Stdin = os.Stdin
		}
		if !background {
			return c.exited(sandbox.Run(ctx, run))
		} else if s.own() {
			return usagef("a background process would end with this command's own mesh; start `runmesh dev` first")
		}
		return c.startInBackground(ctx, sandbox, run)
	})
}

// startInBackground prints the id before it sends any input, which the process may be slow to read.
func (c console) startInBackground(ctx context.Context, sandbox client.DirectSandbox, run client.Command) error {
	start := sandbox.Start
	if run.Stdin != nil {
		start = sandbox.StartOpen
	}
	id, err := start(ctx, run)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(c.raw, cell(id)); err != nil || run.Stdin == nil {
		return err
	}
	return sandbox.Feed(ctx, id, run.Stdin)
}

func scriptOf(words []string) string {
	if len(words) == 1 {
		return words[0]
	}
	return "exec " + shell.Line(words...)
}

// exited makes a process's end this command's.
func (c console) exited(exit client.Exit, err error) error {
	for _, refusal := range exit.Refusals {
		c.note("refused: " + refusal.GetReason())
	}
	for _, file := range exit.Attachments {
		c.note(fmt.Sprintf("stored %s as the file %s", file.Name, file.ID))
	}
	switch {
	case errors.As(err, new(*client.ProcessError)):
		return exitError{exitFailed, err}
	case err == nil && exit.Code != 0:
		return exitError{exit.Code, errSaid}
	default:
		return err
	}
}

func sandboxesAttachCommand(c console) *cobra.Command {
	command := &cobra.Command{
		Use: "attach ID PROCESS", Short: "Show a process's output until it ends, and exit with its code", Args: between(2, 2, "the sandbox and a process"),
	}
	return c.onSandbox(command, func(ctx context.Context, _ server, sandbox client.DirectSandbox, args []string) error {
		return c.exited(sandbox.Attach(ctx, args[0], c.raw, os.Stderr, func(bytes int64) {
			c.note(fmt.Sprintf("skipped %d bytes of output, since the server keeps only the latest MiB", bytes))
		}))
	})
}

func sandboxesStopCommand(c console) *cobra.Command {
	command := &cobra.Command{Use: "stop ID PROCESS", Short: "Kill a process with its descendants", Args: between(2, 2, "the sandbox and a process")}
	return c.onSandbox(command, func(ctx context.Context, _ server, sandbox client.DirectSandbox, args []string) error {
		killed, err := sandbox.KillProcess(ctx, args[0])
		if killed {
			c.done("stopped " + args[0])
		} else if err == nil {
			c.done(args[0] + " had already ended")
		}
		return err
	})
}

func sandboxesPsCommand(c console) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{Use: "ps ID", Short: "List a sandbox's processes", Args: exactlyOne("the sandbox")}
	addJSONFlag(command, &asJSON)
	l := listing[*sandboxv1.Process]{empty: "no processes", header: []string{"PROCESS", "STARTED", "EXIT", "SCRIPT"}, rows: processRows}
	return c.onSandbox(command, func(ctx context.Context, _ server, sandbox client.DirectSandbox, _ []string) error {
		processes, err := sandbox.Processes(ctx)
		if err != nil {
			return err
		} else if asJSON {
			return c.writeJSON(&sandboxv1.ListProcessesResponse{Processes: processes})
		}
		l.show(c, processes)
		return nil
	})
}

func processRows(p *sandboxv1.Process) [][]string {
	state := terminal.Good.Render("running")
	if exit := p.GetExit(); exit.GetError() != nil {
		state = cell(exit.GetError().GetCode())
	} else if exit != nil {
		state = strconv.Itoa(int(exit.GetCode()))
	}
	return [][]string{{cell(p.GetId()), localTime(p.GetStartTime()), state, shortCell(p.GetScript())}}
}
