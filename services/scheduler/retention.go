package scheduler

import (
	"context"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/deletion"
)

func (s *service) addRetention(context.Context) error {
	n := s.Node
	deleter := &deletion.Deleter{
		Journal: s.journal, Index: s.index, Chores: s.chores, NATS: n.JetStream.Conn(), Retention: n.Config.Retention, Log: n.Log,
		Custody: brokerv1.NewCustodyServiceClient(s.broker), Models: gatewayv1.NewModelServiceClient(s.gateway), Token: n.Keys.ServiceToken(),
	}
	s.runs.Deleter = deleter
	if s.Selective {
		return nil
	}
	s.keepRunning(s.serving, "finishing deletions", deleter.FinishBuried)
	s.keepRunning(s.serving, "forgetting deleted runs", deleter.ForgetErased)
	if n.Config.Retention.EndedRuns > 0 {
		s.keepRunning(s.serving, "retention", deleter.DeleteExpired)
	}
	return nil
}
