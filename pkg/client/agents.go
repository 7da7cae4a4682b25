package client

import (
	"context"
	"iter"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
)

// Steer gives a running agent a message, which joins its conversation before its next model call.
// agentID is a step's path or a sub-agent's id, and may be empty while just one agent step is under
// way. With no such agent, Steer fails with FailedPrecondition.
func (c *Client) Steer(ctx context.Context, runID, agentID, text string) (*runv1.Run, error) {
	reply, err := c.runs.SteerRun(ctx, &runv1.SteerRunRequest{Id: runID, Step: agentID, Text: text})
	return reply.GetRun(), err
}

// Agents yields a run's agents and sub-agents, with their state and health, in the order in which they
// began. An error ends the sequence.
func (c *Client) Agents(ctx context.Context, runID string) iter.Seq2[*agentv1.Agent, error] {
	return pages(func(token string) ([]*agentv1.Agent, string, error) {
		reply, err := c.agents.ListAgents(ctx, &agentv1.ListAgentsRequest{RunId: runID, PageToken: token})
		return reply.GetAgents(), reply.GetNextPageToken(), err
	})
}

// Agent returns one of a run's agents by its id. Each attempt of a retried step has an agent of its own
// with the same id, and startSeq picks one. 0 is the latest.
func (c *Client) Agent(ctx context.Context, runID, agentID string, startSeq int64) (*agentv1.Agent, error) {
	reply, err := c.agents.GetAgent(ctx, &agentv1.GetAgentRequest{RunId: runID, Id: agentID, StartSeq: startSeq, PageSize: 1})
	return reply.GetAgent(), err
}

// Transcript yields all that an agent has said, been told and done, oldest first, whatever compaction
// has since taken from its model's view. An entry of over 1 MiB is a reference, whose event
// [Client.Watch] yields whole. An error ends the sequence.
func (c *Client) Transcript(ctx context.Context, agent *agentv1.Agent) iter.Seq2[*agentv1.Entry, error] {
	return pages(func(token string) ([]*agentv1.Entry, string, error) {
		reply, err := c.agents.GetAgent(ctx, &agentv1.GetAgentRequest{RunId: agent.GetRunId(), Id: agent.GetId(), StartSeq: agent.GetStartSeq(), PageToken: token})
		return reply.GetTranscript(), reply.GetNextPageToken(), err
	})
}

// AgentAt returns an agent and all of its transcript as they were after the run's event numbered seq.
func (c *Client) AgentAt(ctx context.Context, runID, agentID string, seq int64) (agent *agentv1.Agent, transcript []*agentv1.Entry, _ error) {
	for entry, err := range pages(func(token string) ([]*agentv1.Entry, string, error) {
		reply, err := c.agents.GetAgent(ctx, &agentv1.GetAgentRequest{RunId: runID, Id: agentID, Seq: seq, PageToken: token})
		agent = reply.GetAgent()
		return reply.GetTranscript(), reply.GetNextPageToken(), err
	}) {
		if err != nil {
			return nil, nil, err
		}
		transcript = append(transcript, entry)
	}
	return agent, transcript, nil
}
