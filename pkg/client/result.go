package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
)

// RunError is a run that failed or was cancelled. Its status tells which, and a failed run's
// error has the kind, the code and the step.
type RunError struct {
	Run *runv1.Run
}

func (e *RunError) Error() string {
	if e.Run.GetStatus() == runv1.RunStatus_RUN_STATUS_CANCELLED {
		return fmt.Sprintf("run %s was cancelled", e.Run.GetId())
	}
	failure, where := e.Run.GetError(), ""
	if failure.GetStep() != "" {
		where = " in step " + failure.GetStep()
	}
	return fmt.Sprintf("run %s failed%s (%s): %s", e.Run.GetId(), where, failure.GetCode(), failure.GetMessage())
}

// StartAndWait is [Client.Start] and then [Client.Result]. Once the run has started it is returned
// with any error.
func (c *Client) StartAndWait(ctx context.Context, ref string, options StartOptions, output any) (*runv1.Run, error) {
	started, err := c.Start(ctx, ref, options)
	if err != nil {
		return nil, err
	}
	run, err := c.Result(ctx, started.GetId(), output)
	return cmp.Or(run, started), err
}

// Result waits for a run's end as [Client.Wait] does, and decodes its output into output, as
// [json.Unmarshal] does, unless that is nil. A number that lands in an `any` is a [json.Number], so
// none is rounded. A run that failed or was cancelled gives a [*RunError].
//
// A run that has ended is returned with any error. If ctx ends, the run goes on.
func (c *Client) Result(ctx context.Context, runID string, output any) (*runv1.Run, error) {
	run, err := c.Wait(ctx, runID)
	switch {
	case err != nil:
		return nil, err
	case run.GetStatus() != runv1.RunStatus_RUN_STATUS_COMPLETED:
		return run, &RunError{run}
	case output == nil:
		return run, nil
	}
	decoder := json.NewDecoder(strings.NewReader(run.GetOutput().GetText()))
	decoder.UseNumber()
	if err := decoder.Decode(output); err != nil {
		return run, fmt.Errorf("decode the output of run %s: %w", run.GetId(), err)
	}
	return run, nil
}
