package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/topology"
)

// A holder writes a claim before each hold and removes it last, so whatever a crash leaves is found
// by the next Release. A line is doomed by a write that succeeds only while it has no hold, and a
// pack is stored by one that succeeds only while its writer has one.

// Holder is a run, a sandbox for direct use or a snapshot that keeps checkpoints.
type Holder struct{ Tenant, Name string }

// Hold keeps all that a checkpoint needs until the holder is released, or returns ErrNotFound.
func (s *Store) Hold(ctx context.Context, tenant, holder, id string) error {
	if err := checkNames(tenant, holder); err != nil {
		return err
	}
	record, err := s.newReader(tenant).record(ctx, id)
	if err != nil {
		return err
	}
	return s.holdAll(ctx, Holder{tenant, holder}, id, record.GetLines())
}

func (s *Store) holdAll(ctx context.Context, by Holder, id string, lines []string) error {
	for _, line := range lines {
		if _, err := s.hold(ctx, by, line); err != nil {
			return err
		}
		if alive, err := s.alive(ctx, by.Tenant, line); err != nil {
			return err
		} else if !alive {
			return cmp.Or(s.release(ctx, by, line), fmt.Errorf("%w: %s", ErrNotFound, id))
		}
	}
	return nil
}

// hold returns the sequence of a holder's hold on a line, which it makes if there is none.
func (s *Store) hold(ctx context.Context, by Holder, line string) (uint64, error) {
	hold, claim := topology.HoldSubject(by.Tenant, line, by.Name), topology.ClaimSubject(by.Tenant, by.Name, line)
	for {
		if held, err := s.last(ctx, hold); err != nil {
			return 0, err
		} else if held != nil {
			return held.Sequence, nil
		}
		claimed, err := s.publish(ctx, claim, nil)
		if err != nil {
			return 0, err
		}
		held, err := s.publish(ctx, hold, nil, jetstream.WithExpectLastSequenceForSubject(claimed, claim))
		if !errors.Is(err, errOvertaken) {
			return held, err
		}
	}
}

// alive reports whether a line that is now held was held in time. The doom outlasts the packs, so
// it is looked for first.
func (s *Store) alive(ctx context.Context, tenant, line string) (bool, error) {
	if doom, err := s.last(ctx, topology.DoomSubject(tenant, line)); err != nil || doom != nil {
		return false, err
	}
	pack, err := s.last(ctx, topology.PackSubject(tenant, line, "*"))
	return pack != nil, err
}

// Release ends all of a holder's holds, and purges what nobody else holds. It costs one read when
// there are none.
func (s *Store) Release(ctx context.Context, tenant, holder string) error {
	if err := checkNames(tenant, holder); err != nil {
		return err
	}
	for {
		claim, err := s.last(ctx, topology.ClaimSubject(tenant, holder, "*"))
		if err != nil || claim == nil {
			return err
		}
		line := strings.TrimPrefix(claim.Subject, topology.ClaimSubject(tenant, holder, ""))
		if err := s.release(ctx, Holder{tenant, holder}, line); err != nil {
			return err
		}
	}
}

func (s *Store) release(ctx context.Context, by Holder, line string) error {
	// A new claim fails any hold that is on its way under the old one, which nothing would lead to.
	claim := topology.ClaimSubject(by.Tenant, by.Name, line)
	claimed, err := s.publish(ctx, claim, nil)
	if err != nil {
		return err
	}
	if err := s.purge(ctx, topology.HoldSubject(by.Tenant, line, by.Name), claimed); err != nil {
		return err
	}
	if err := s.collect(ctx, by.Tenant, line); err != nil {
		return err
	}
	return s.purge(ctx, claim, claimed+1)
}

// collect purges a line unless it is held.
func (s *Store) collect(ctx context.Context, tenant, line string) error {
	doom := topology.DoomSubject(tenant, line)
	doomed, err := s.publish(ctx, doom, nil, jetstream.WithExpectLastSequenceForSubject(0, topology.HoldSubject(tenant, line, "*")))
	if errors.Is(err, errOvertaken) {
		return nil
	} else if err != nil {
		return err
	}
	if err := s.purge(ctx, topology.PackSubject(tenant, line, "*"), doomed); err != nil {
		return err
	}
	return s.purge(ctx, doom, doomed+1)
}

// Holders returns everyone whom Release has work for, in no order. It reads every claim, so it is
// for a reconciler.
func (s *Store) Holders(ctx context.Context) ([]Holder, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// Info writes to its handle, so it gets one of its own.
	stream, err := s.js.Stream(ctx, topology.CheckpointsStream)
	if err != nil {
		return nil, outage(err)
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(topology.ClaimSubject("*", "*", "*")))
	if err != nil {
		return nil, outage(err)
	}
	holders := map[Holder]bool{}
	for subject := range info.State.Subjects {
		tokens := strings.Split(subject, ".")
		holders[Holder{tokens[len(tokens)-3], tokens[len(tokens)-2]}] = true
	}
	return slices.Collect(maps.Keys(holders)), nil
}
