package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

func watchCommand(c console) *cobra.Command {
	var (
		p       place
		options client.WatchAllOptions
		asJSON  bool
	)
	command := &cobra.Command{
		Use:   "watch",
		Short: "Print the events of all runs as they happen",
		Long: `Print the events of all runs as they happen, one a line, until Ctrl-C. It reconnects by itself,
and at its end says with which cursor to go on. To follow one run, use "runmesh runs watch".`,
		Example:           "  runmesh watch --workflow triage --types 'run.*,approval.requested'",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			return c.withServer(command.Context(), &p, func(ctx context.Context, s server) error { return c.watchAll(ctx, s, options, asJSON) })
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Workflow, "workflow", "", "only the runs of the workflow `NAME`")
	flags.StringSliceVar(&options.Types, "types", nil, "only these `TYPES`, like run.failed or step.*")
	flags.StringVar(&options.Cursor, "cursor", "", "start after `CURSOR` (default now)")
	addJSONFlag(command, &asJSON)
	p.addFlags(command)
	return command
}

// withServer is withMesh for work that means nothing on a mesh which ends with the command.
func (c console) withServer(ctx context.Context, p *place, do work) error {
	if os.Getenv("RUNMESH_ADDR") == "" {
		dataDir, err := p.dataDir()
		if err != nil {
			return err
		}
		if running, found := mesh.Find(dataDir); !found || running.Embedded {
			return exitf(exitNoAccess, "no server is running on %s; start `runmesh dev`, or set RUNMESH_ADDR", dataDir)
		}
	}
	return c.withMesh(ctx, p, answers, do)
}

func (c console) watchAll(ctx context.Context, s server, options client.WatchAllOptions, asJSON bool) error {
	// A watch would wait for ever for a server that is not there.
	if _, err := s.Caller(ctx); err != nil {
		return err
	}
	var reached string
	defer func() {
		if reached != "" {
			c.note("to go on from here: --cursor " + reached)
		}
	}()
	options.OnCursor = func(cursor string) {
		if reached == "" {
			c.note("watching")
		}
		reached = cursor
	}
	options.OnConnection = func(lost error) {
		if lost == nil {
			c.note("connected again")
		} else {
			c.note("reconnecting: " + status.Convert(lost).Message())
		}
	}
	for e, err := range s.WatchAll(ctx, options) {
		if err == nil {
			err = c.writeEvent(e, asJSON)
		}
		if err != nil {
			return err
		}
		reached = e.GetCursor()
	}
	return nil
}

func (c console) writeEvent(e *eventv1.Event, asJSON bool) error {
	if asJSON {
		// Compacting keeps the escapes by which writeJSON makes a text safe for a terminal.
		var indented, line bytes.Buffer
		if err := (console{raw: &indented}).writeJSON(e); err != nil {
			return err
		} else if err := json.Compact(&line, indented.Bytes()); err != nil {
			return err
		}
		return c.writeLine(line.String())
	}
	return c.writeLine(fmt.Sprintf("%s  %s  %s  %-20s  %s",
		localTime(e.GetTime()), cell(e.GetRunId()), cell(e.GetWorkflow()), cell(e.GetType()), cell(cmp.Or(e.GetAgent(), e.GetStep()))))
}
