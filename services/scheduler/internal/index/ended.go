package index

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
)

// To read one old commit, NATS loads the 8 MB around it. So the table keeps what a summary lacks of a
// whole run: its opening, which is the input and attachments, and its closing, which is the output. Each
// is an encoded Run with only those fields, or NULL if it is too large or unreadable.
const (
	keptBytes = 8 << 10
	// patience is how long a get waits for an index that is behind, before it goes to the journal.
	patience = 20 * time.Millisecond
)

// ends returns the opening that a run's first commit has, and the closing that its last has.
func (x *Index) ends(ctx context.Context, commit *journal.Commit) (opening, closing []byte) {
	first, last := commit.GetOrigin() == 0, event.Final(commit.GetRun().GetStatus())
	if !first && !last || commit.GetEvents() == nil {
		return nil, nil
	}
	events, err := x.journal.Encoded(ctx, commit)
	if err != nil || len(events) == 0 {
		return nil, nil
	}
	keep := func(encoded []byte) []byte {
		e := &eventv1.Event{}
		if len(encoded) > keptBytes || proto.Unmarshal(encoded, e) != nil {
			return nil
		}
		part := &runv1.Run{Input: e.GetRunStarted().GetInput(), Attachments: e.GetRunStarted().GetAttachments(), Output: e.GetRunCompleted().GetOutput()}
		// The id keeps it from being empty, which the driver would store as NULL.
		part.Id = commit.RunID()
		data, _ := proto.Marshal(redact.New(commit.GetRun().GetRedaction()).Run(part))
		return data
	}
	if first {
		opening = keep(events[0])
	}
	if last {
		closing = keep(events[len(events)-1])
	}
	return opening, closing
}

// Whole returns a run that has ended, as its own rules show it, or nil if only the journal can tell.
func (x *Index) Whole(ctx context.Context, tenant, id string) *runv1.Run {
	if x.whole(ctx, tenant, id) == nil {
		return nil
	}
	// Such a run changes only by being deleted.
	waiting, stop := context.WithTimeout(ctx, patience)
	defer stop()
	if x.catchUp(waiting) != nil {
		return nil
	}
	return x.whole(ctx, tenant, id)
}

const wholeQuery = `SELECT run, opening, closing, object FROM runs INDEXED BY by_id LEFT JOIN metadata USING (origin)
	WHERE id = ? AND tenant = ? AND closing IS NOT NULL AND opening IS NOT NULL`

func (x *Index) whole(ctx context.Context, tenant, id string) *runv1.Run {
	var summary, opening, closing []byte
	var metadata sql.NullString
	run := &runv1.Run{}
	// Encoded messages merge when they are joined.
	if x.table.db.QueryRowContext(ctx, wholeQuery, id, tenant).Scan(&summary, &opening, &closing, &metadata) != nil ||
		proto.Unmarshal(slices.Concat(summary, opening, closing), run) != nil {
		return nil
	}
	if metadata.Valid {
		run.Metadata = &corev1.Json{Text: metadata.String}
	}
	return run
}
