package runner

import (
	"context"
	"slices"

	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// remark is a line of a flight's dialogue.
type remark struct {
	*machine.Remark
	flight *flight
	reply  func(line string)
}

// listen has the driver hear what a flight's command says, until ctx ends.
func (d *driver) listen(ctx context.Context, f *flight) {
	d.working.Go(func() {
		d.Dispatcher.Converse(ctx, f.call, func(said *machine.Remark, reply func(string)) { d.inbox.put(remark{said, f, reply}) })
	})
}

// answerRemarks follows a commit, so that no reply tells of what the journal does not have.
func (d *driver) answerRemarks() {
	d.unanswered = slices.DeleteFunc(append(d.unanswered, d.remarks...), func(r remark) bool {
		line, known := d.state.Reply(r.Remark)
		if known {
			r.reply(line)
		}
		return known || d.flights[keyOf(r.Ticket)] != r.flight
	})
	d.remarks = nil
}
