package scheduler

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	privatev1 "github.com/runmesh/runmesh/gen/go/runmesh/private/trigger/v1"
	triggerv1 "github.com/runmesh/runmesh/gen/go/runmesh/trigger/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/triggers"
)

func (s *service) addTriggers(ctx context.Context) error {
	n := s.Node
	t, err := triggers.Open(ctx, n.JetStream, triggers.Config{
		Launcher: s.launcher, Custody: brokerv1.NewCustodyServiceClient(s.broker), Token: n.Keys.ServiceToken(),
		Room: n.Room, Now: time.Now, Log: n.Log,
	})
	if err != nil {
		return err
	}
	if s.Selective {
		t.Room = func() error {
			return status.Error(codes.Unavailable, "this server lasts for one command and fires no triggers; start runmesh dev")
		}
	} else {
		s.keepRunning(s.serving, "triggers", t.Follow)
	}
	s.registrations = append(s.registrations, func(server *grpc.Server) {
		triggerv1.RegisterTriggerServiceServer(server, t)
		privatev1.RegisterWebhookServiceServer(server, t)
	})
	return nil
}
