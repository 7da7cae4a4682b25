package direct

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/records"
)

const defaultLifetime = time.Hour

func (s *Sandboxes) expiry(asked *durationpb.Duration) (*timestamppb.Timestamp, error) {
	longest := time.Duration(s.runner.Node.Config.Sandboxes.LongestLifetime)
	lifetime := min(defaultLifetime, longest)
	if asked != nil {
		lifetime = asked.AsDuration()
	}
	if lifetime > longest {
		return nil, status.Errorf(codes.InvalidArgument, "a lifetime may be at most %s (sandboxes.longest_lifetime); extend it before it ends", longest)
	}
	return timestamppb.New(time.Now().Add(lifetime)), nil
}

func expired(record *brokerv1.SandboxRecord) bool {
	return !time.Now().Before(record.GetSandbox().GetExpireTime().AsTime())
}

// Extend gives a sandbox a new lifetime, from now.
func (s *Sandboxes) Extend(ctx context.Context, id driver.ID, lifetime *durationpb.Duration) (*sandboxv1.Sandbox, error) {
	for {
		record, err := s.Get(ctx, id)
		if err != nil {
			return nil, err
		}
		if record.Value.Sandbox.ExpireTime, err = s.expiry(lifetime); err != nil {
			return nil, err
		}
		if err := s.shelf.Put(ctx, record.Subject, record.Value, record.Sequence); err == nil {
			s.arm(record.Value)
			return record.Value.GetSandbox(), nil
		} else if !errors.Is(err, records.ErrChanged) {
			return nil, err
		}
	}
}

// Rearm has each sandbox killed at its time, whichever broker made it.
func (s *Sandboxes) Rearm(ctx context.Context) error {
	for record, err := range s.shelf.After(ctx, topology.DirectSubject("*", "*"), 0) {
		if err != nil {
			return err
		}
		s.arm(record.Value)
	}
	return nil
}

func (s *Sandboxes) arm(record *brokerv1.SandboxRecord) {
	id := idOf(record)
	s.mu.Lock()
	defer s.mu.Unlock()
	if timer := s.timers[id]; timer != nil {
		timer.Stop()
	}
	s.timers[id] = time.AfterFunc(time.Until(record.GetSandbox().GetExpireTime().AsTime()), func() {
		if err := s.expire(record); err != nil && s.life.Err() == nil {
			s.runner.Node.Log.Warn("a sandbox has expired and cannot be deleted yet", "sandbox", id.Name, "error", err)
		}
	})
}

// expire looks again, because the sandbox may have been extended since its timer was set.
func (s *Sandboxes) expire(record *brokerv1.SandboxRecord) error {
	switch now, err := s.Get(s.life, idOf(record)); {
	case err == nil:
		s.arm(now.Value)
		return nil
	case status.Code(err) != codes.NotFound:
		return err
	}
	return s.remove(s.life, record)
}
