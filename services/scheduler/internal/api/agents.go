package api

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/roster"
)

// Agents is the AgentService.
type Agents struct {
	agentv1.UnimplementedAgentServiceServer

	*Reader
}

// ListAgents implements the AgentService.
func (a *Agents) ListAgents(ctx context.Context, request *agentv1.ListAgentsRequest) (*agentv1.ListAgentsResponse, error) {
	var after int64
	if err := readToken(request.GetPageToken(), &after); err != nil {
		return nil, err
	}
	now, err := a.at(ctx, request.GetRunId(), 0)
	if err != nil {
		return nil, err
	}
	agents, next, err := now.roster(ctx).List(after, pageSize(request.GetPageSize()))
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
	then, err := a.at(ctx, request.GetRunId(), request.GetSeq())
	if err != nil {
		return nil, err
	}
	run := then.roster(ctx)
	if request.GetSeq() > 0 {
		summary, err := then.summary(ctx)
		if err != nil {
			return nil, err
		}
		run.Paused, run.Now = summary.GetStatus() == runv1.RunStatus_RUN_STATUS_PAUSED, summary.GetUpdateTime().AsTime()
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
