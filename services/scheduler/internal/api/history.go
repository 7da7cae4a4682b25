package api

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/scheduler/internal/launch"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/portable"
	"github.com/runmesh/runmesh/services/scheduler/internal/recording"
)

// History is the HistoryService.
type History struct {
	historyv1.UnimplementedHistoryServiceServer

	*Reader
	Launcher *launch.Launcher
	// Rules are the server's own, of which Redactor is made.
	Rules *corev1.Redaction
}

// GetRunState implements the HistoryService.
func (h *History) GetRunState(ctx context.Context, request *historyv1.GetRunStateRequest) (*historyv1.GetRunStateResponse, error) {
	// The token keeps to the first page's event, should the run go on meanwhile.
	seq, after := request.GetSeq(), int64(0)
	if err := readToken(request.GetPageToken(), &seq, &after); err != nil {
		return nil, err
	}
	then, err := h.at(ctx, request.GetRunId(), seq)
	if err != nil {
		return nil, err
	}
	run, err := then.summary(ctx)
	if err != nil {
		return nil, err
	}
	commits, err := h.Scanner.CommitsBy(ctx, then.tail, then.seq)
	if err != nil {
		return nil, err
	}
	steps, next, err := then.roster(ctx).Steps(after, pageSize(request.GetPageSize()))
	reply := &historyv1.GetRunStateResponse{Run: run, Commits: int64(commits), Steps: steps}
	if next > 0 {
		reply.NextPageToken = token(then.seq, next)
	}
	return reply, err
}

// GetAgentCheckpoint implements the HistoryService.
func (h *History) GetAgentCheckpoint(ctx context.Context, request *historyv1.GetAgentCheckpointRequest) (*historyv1.GetAgentCheckpointResponse, error) {
	past, err := h.Launcher.Read(ctx, auth.Caller(ctx).Tenant, request.GetRunId())
	if err != nil {
		return nil, err
	}
	cut, err := machine.TurnCut(past.Events, request.GetAgentId(), request.Turn)
	if err != nil {
		return nil, refusalStatus(err)
	}
	state := machine.New(past.Definition, h.Limits)
	for _, e := range past.Events[:cut] {
		if err := state.Fold(e); err != nil {
			return nil, err
		}
	}
	text, err := portable.Write(state.Standing(request.GetAgentId()), past.Events[cut-1].GetStep(), h.Redactor.With(past.Run.GetRedaction()))
	return &historyv1.GetAgentCheckpointResponse{Checkpoint: text}, err
}

// RecordRun implements the HistoryService.
func (h *History) RecordRun(ctx context.Context, request *historyv1.RecordRunRequest) (*historyv1.RecordRunResponse, error) {
	past, err := h.Launcher.Read(ctx, auth.Caller(ctx).Tenant, request.GetRunId())
	if err != nil {
		return nil, err
	}
	if !event.Final(past.Run.GetStatus()) {
		return nil, status.Errorf(codes.FailedPrecondition, "the run %s has not ended; cancel it, or wait for its end", request.GetRunId())
	}
	text, warning, err := recording.Record(past.Definition, past.Events, redact.Union(h.Rules, past.Run.GetRedaction()), h.Limits)
	return &historyv1.RecordRunResponse{Recording: text, Warning: warning}, err
}
