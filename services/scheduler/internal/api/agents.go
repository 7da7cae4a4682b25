package api

import (
	"cmp"
	"context"
	"iter"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/scheduler/internal/roster"
)

// Agents is the AgentService.
type Agents struct {
	agentv1.UnimplementedAgentServiceServer

	Journal  *journal.Journal
	Scanner  *journal.Scanner
	Redactor *redact.Redactor
}

// ListAgents implements the AgentService.
func (a *Agents) ListAgents(ctx context.Context, request *agentv1.ListAgentsRequest) (*agentv1.ListAgentsResponse, error) {
	var after int64
	if err := readToken(request.GetPageToken(), &after); err != nil {
		return nil, err
	}
	run, err := a.run(ctx, request.GetRunId())
	if err != nil {
		return nil, err
	}
	agents, next, err := run.List(after, pageSize(request.GetPageSize()))
	reply := &agentv1.ListAgentsResponse{Agents: agents}
	if next > 0 {
		reply.NextPageToken = token(next)
	}
	return reply, err
}

// GetAgent implements the AgentService.
func (a *Agents) GetAgent(ctx context.Context, request *agentv1.GetAgentRequest) (*agentv1.GetAgentResponse, error) {
	query := roster.Query{ID: request.GetId(), StartSeq: request.GetStartSeq(), Size: pageSize(cmp.Or(request.GetPageSize(), largestPage))}
	// The token keeps to the first page's agent, should a retry start another meanwhile.
	if err := readToken(request.GetPageToken(), &query.StartSeq, &query.AfterSeq); err != nil {
		return nil, err
	}
	run, err := a.run(ctx, request.GetRunId())
	if err != nil {
		return nil, err
	}
	agent, page, err := run.Get(query)
	if err != nil {
		return nil, err
	}
	if agent == nil {
		return nil, status.Errorf(codes.NotFound, "the run has no agent %.200q; list its agents for their ids", request.GetId())
	}
	reply := &agentv1.GetAgentResponse{Agent: agent, Transcript: page.Entries}
	if page.More {
		reply.NextPageToken = token(agent.GetStartSeq(), page.Entries[len(page.Entries)-1].GetSeq())
	}
	return reply, nil
}

func (a *Agents) run(ctx context.Context, id string) (roster.Run, error) {
	tail, err := a.Journal.Tail(ctx, auth.Caller(ctx).Tenant, id)
	if err != nil {
		return roster.Run{}, err
	}
	return roster.Run{
		Events:   func(afterSeq int64) iter.Seq2[*eventv1.Event, error] { return a.Scanner.Scan(ctx, tail, afterSeq) },
		Redactor: a.Redactor.With(tail.GetRun().GetRedaction()),
		Paused:   tail.GetRun().GetStatus() == runv1.RunStatus_RUN_STATUS_PAUSED, Now: time.Now(),
	}, nil
}
