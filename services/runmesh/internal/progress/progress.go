// Package progress shows a run as it happens: as a live tree on a screen, and as plain lines
// anywhere else.
package progress

import (
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// View shows one run.
type View interface {
	// Show takes the run's next event or delta.
	Show(event *eventv1.Event)
	// Connection takes the cause when the server is lost, and nil when it is back.
	Connection(lost error)
	// Aside lends the output to use, for a question or a notice. It may be called from any
	// goroutine, but not once Close has been.
	Aside(use func())
	// Close leaves all that is known of the run in the output, whether or not it has ended.
	Close()
}

// New returns the view that suits out. With unfolded, it is plain lines that leave nothing out.
func New(out *terminal.Writer, unfolded bool) View {
	if out.IsScreen() && !unfolded {
		return startLive(out)
	}
	return newPlain(out, unfolded)
}
