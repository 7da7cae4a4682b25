package dialogue

import (
	"context"
	"io"
	"net"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/delta"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/modelport"
)

// Talk is a command that is about to run, with all that it takes to carry its dialogue.
type Talk struct {
	*Dialogue
	// Command is as the run asks for it. Its writers keep the output, and pass it on to watchers.
	Command driver.Command
	Live    *delta.Publisher
	// Limit is that of one line.
	Limit units.Size

	// Run runs a command in the sandbox, with its variables and its way to the models.
	Run func(context.Context, driver.Command) (*brokerv1.Exit, error)
	// Listen opens a socket on the command's loopback.
	Listen func(context.Context) (net.Listener, error)
	// Scrub returns a writer that takes the sandbox's secrets out of whole lines. Run does that for a command's output.
	Scrub func(io.Writer) io.Writer
	// Save makes the sandbox's files durable. The checkpoint is nil where none are taken.
	Save func(context.Context) (*eventv1.SandboxCheckpoint, error)
	// Changes lists how the files at or below a path differ between two checkpoints.
	Changes func(ctx context.Context, before, after, path string) ([]*historyv1.FileChange, error)
	Meter   *modelport.Meter
}

// Failure is how a command says that it has failed, or a line of its that is not in the protocol.
type Failure struct {
	Code    fault.Code
	Message string
	// Step is the path of the step whose error a program passes on, if it does.
	Step string
}

func (f *Failure) Error() string { return f.Message }
