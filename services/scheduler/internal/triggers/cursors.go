package triggers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	privatev1 "github.com/runmesh/runmesh/gen/go/runmesh/private/trigger/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// name is a workflow of a tenant.
type name struct {
	tenant, workflow string
}

// latestKey is the catalog's key of the latest definition, and also the key of its cursors.
func (n name) latestKey() string {
	return n.tenant + "." + n.workflow + ".latest"
}

func nameIn(latestKey string) name {
	tokens := strings.Split(latestKey, ".")
	return name{tokens[0], tokens[1]}
}

// standing is a workflow's latest definition, with a cursor for each of its cron triggers.
type standing struct {
	name
	entry    *workflowv1.Workflow
	triggers []*workflow.Trigger
	cursors  map[string]*privatev1.Cursor

	// stored is what the bucket had at revision, which is 0 when it had nothing.
	stored   *privatev1.Cursors
	revision uint64
}

// load reads the cursors before the definition, so that a save never undoes what another scheduler
// did for a newer one.
func (t *Triggers) load(ctx context.Context, n name) (*standing, error) {
	s := &standing{name: n, entry: &workflowv1.Workflow{}, cursors: map[string]*privatev1.Cursor{}, stored: &privatev1.Cursors{}}
	if record, err := read(ctx, t.cursors, n, s.stored); err == nil {
		s.revision = record.Revision()
	} else if !errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, err
	}
	registration, err := read(ctx, t.workflows, n, s.entry)
	if err != nil {
		return nil, err
	}
	definition, err := t.Launcher.Catalog.Outline(ctx, n.tenant, s.entry)
	if err != nil {
		return nil, err
	}
	s.triggers = definition.Triggers
	for _, cron := range s.crons() {
		s.cursors[cron.ID()] = cursorOf(s.stored, cron, registration.Created())
	}
	return s, nil
}

func read(ctx context.Context, bucket jetstream.KeyValue, n name, into proto.Message) (jetstream.KeyValueEntry, error) {
	record, err := bucket.Get(ctx, n.latestKey())
	if err != nil {
		return nil, fmt.Errorf("reading the triggers of %s: %w", n.workflow, err)
	}
	return record, proto.Unmarshal(record.Value(), into)
}

// cursorOf starts a new trigger from its registration, so that it never fires for the past.
func cursorOf(stored *privatev1.Cursors, cron *workflow.Cron, registered time.Time) *privatev1.Cursor {
	if cursor := stored.GetCursors()[cron.ID()]; cursor != nil {
		return proto.CloneOf(cursor)
	}
	return &privatev1.Cursor{Through: timestamppb.New(registered)}
}

func (s *standing) crons() []*workflow.Cron {
	var crons []*workflow.Cron
	for _, trigger := range s.triggers {
		if trigger.Cron != nil {
			crons = append(crons, trigger.Cron)
		}
	}
	return crons
}

func (s *standing) next(cron *workflow.Cron) time.Time {
	return cron.Next(s.cursors[cron.ID()].GetThrough().AsTime())
}

// save stores the cursors if they changed. It is overtaken if another scheduler
// has stored them since they were read.
func (t *Triggers) save(ctx context.Context, s *standing) error {
	record := &privatev1.Cursors{Cursors: s.cursors}
	if proto.Equal(record, s.stored) {
		return nil
	}
	value, err := proto.Marshal(record)
	if err != nil {
		return err
	}
	if s.revision, err = t.cursors.Update(ctx, s.latestKey(), value, s.revision); err != nil {
		return fmt.Errorf("storing the triggers of %s: %w", s.workflow, err)
	}
	s.stored = proto.CloneOf(record)
	return nil
}
