package command

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"

	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/delta"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/codeport"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/compare"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/dialogue"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/modelport"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/runtimes"
)

// talk runs a command that has a dialogue, and returns once the journal has all that it said.
func (s *Session) talk(ctx context.Context, request *brokerv1.RunCommandRequest, command driver.Command, live *delta.Publisher, meter *modelport.Meter) (exit *brokerv1.Exit, err error) {
	lines, leave := s.runner.Dialogues.Join(request.GetTicket())
	defer leave()
	asked := request.GetCommand()
	talk := &dialogue.Talk{
		Dialogue: lines, Command: command, Live: live, Limit: s.runner.Node.Config.Limits.StepOutput, Meter: meter, Save: s.checkpoint, Changes: s.changes,
		Run: func(ctx context.Context, command driver.Command) (*brokerv1.Exit, error) {
			return s.run(ctx, command, asked.GetModelCaller(), meter)
		},
		Listen: func(ctx context.Context) (net.Listener, error) { return modelport.Listen(ctx, s.lease) },
		Scrub:  func(to io.Writer) io.Writer { return s.secrets.Scrubber().Stream(to) },
	}
	if asked.GetDialogue().GetRuntime() == "" {
		exit, err = codeport.Run(ctx, talk)
	} else {
		exit, err = runtimes.Run(ctx, talk, asked)
	}
	return exit, cmp.Or(lines.Flush(ctx), err)
}

func (s *Session) changes(ctx context.Context, before, after, path string) (changes []*historyv1.FileChange, err error) {
	var views [2]compare.View
	for i, id := range []string{before, after} {
		if views[i], err = s.runner.Views.View(ctx, s.order.id.Tenant, id, path); err != nil {
			return nil, fmt.Errorf("listing the files that changed: %w", err)
		}
	}
	return compare.All(views[0], views[1]), nil
}
