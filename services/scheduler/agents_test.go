package scheduler

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
)

// newTeam has the workflow `team`, whose one step has some more keys and takes the input as its prompt.
func newTeam(t *testing.T, keys string) *surrounded {
	f := newSurrounded(t)
	f.boot(Config{})
	f.register(setting("name: echo", "${{ input.text }}"))
	f.register(`
name: team
tools: {echo: {description: x, workflow: echo}}
agents:
  boss: {model: large, tools: [ask_user, echo], subagents: [aide]}
  aide: {model: small, tools: [ask_user]}
steps: [{id: a, agent: boss, prompt: "${{ input }}", ` + keys + `}]`)
	return f
}

func (f *surrounded) agents(run string) (agents []*agentv1.Agent) {
	request := &agentv1.ListAgentsRequest{RunId: run, PageSize: 1}
	for {
		reply, err := f.ListAgents(f.ctx, request)
		require.NoError(f.t, err)
		agents = append(agents, reply.GetAgents()...)
		if request.PageToken = reply.GetNextPageToken(); request.GetPageToken() == "" {
			return agents
		}
	}
}

func (f *surrounded) states(run string) (states []string) {
	for _, agent := range f.agents(run) {
		states = append(states, agent.GetId()+" "+strings.ToLower(strings.TrimPrefix(agent.GetState().String(), "AGENT_STATE_")))
	}
	return states
}

// transcript returns a line for each entry.
func (f *surrounded) transcript(run, id string) (lines []string) {
	request := &agentv1.GetAgentRequest{RunId: run, Id: id, PageSize: 2}
	for {
		reply, err := f.GetAgent(f.ctx, request)
		require.NoError(f.t, err)
		for _, entry := range reply.GetTranscript() {
			line := string(entry.ProtoReflect().WhichOneof(entry.ProtoReflect().Descriptor().Oneofs().Get(0)).Name())
			if use := entry.GetToolUse(); use != nil {
				line = use.GetName() + " " + use.GetArguments().GetText() + " " + use.GetResult().GetText()
			} else if message := entry.GetMessage(); message != nil {
				line = message.GetParts()[0].GetText() + message.GetParts()[0].GetToolCall().GetName()
			}
			lines = append(lines, line)
		}
		if request.PageToken = reply.GetNextPageToken(); request.GetPageToken() == "" {
			return lines
		}
	}
}

func TestAgentsAreFollowedFromTheirStartToTheirEnd(t *testing.T) {
	f := newTeam(t, "")
	run := f.start("team", jsontext.Of(`call delegate {"agent":"aide","task":`+jsontext.Of(asking)+`}`))
	f.awaitApproval(run, 1)
	assert.Equal(t, []string{"a running", "a/aide[0] ready"}, f.states(run))
	assert.Equal(t, 0.2, f.agents(run)[0].GetHealth().GetUsage().GetCostUsd(), "with that of the sub-agent, on another page")

	pending, err := f.approvals.ListApprovals(f.ctx, &approvalv1.ListApprovalsRequest{})
	require.NoError(t, err)
	assert.Equal(t, "a/aide[0] ask_user", pending.GetApprovals()[0].GetAgent()+" "+pending.GetApprovals()[0].GetTool())

	_, err = f.PauseRun(f.ctx, &runv1.PauseRunRequest{Id: run})
	require.NoError(t, err)
	assert.Equal(t, []string{"a paused", "a/aide[0] paused"}, f.states(run))
	_, err = f.ResumeRun(f.ctx, &runv1.ResumeRunRequest{Id: run})
	require.NoError(t, err)
	f.approve(run, 1)
	ended := f.wait(run)

	assert.Equal(t, []string{"a terminated", "a/aide[0] terminated"}, f.states(run))
	boss, aide := f.agents(run)[0], f.agents(run)[1]
	assert.Equal(t, ended.GetUsage().GetCostUsd(), boss.GetHealth().GetUsage().GetCostUsd())
	assert.Equal(t, []string{"aide", "a", "a", "small", "text"}, []string{aide.GetName(), aide.GetParent(), aide.GetStep(), aide.GetModel(), aide.GetStopReason()})
	health := aide.GetHealth()
	assert.Equal(t, []int32{2, 2, 1, 0}, []int32{health.GetTurns(), health.GetModelCalls(), health.GetToolCalls(), health.GetErrors()})
	assert.Equal(t, aide.GetEndTime().AsTime().Sub(aide.GetCreateTime().AsTime()), health.GetUptime().AsDuration())
	assert.Equal(t, []string{asking, "ask_user", "decision", `ask_user {"question":"well?"} {"answer":"yes"}`, "heard 3"}, f.transcript(run, "a/aide[0]"))

	_, err = f.GetAgent(f.ctx, &agentv1.GetAgentRequest{RunId: run, Id: "aide"})
	assert.Equal(t, codes.NotFound, status.Code(err))
}

func TestEachAttemptOfAStepIsAnAgentWithItsOwnErrors(t *testing.T) {
	f := newTeam(t, "retry: {attempts: 2, delay: 1ms}")
	run := f.wait(f.start("team", `"fail"`)).GetId()
	require.Equal(t, []string{"a error", "a error"}, f.states(run))
	agents := f.agents(run)
	for asked, want := range map[int64]*agentv1.Agent{0: agents[1], agents[0].GetStartSeq(): agents[0]} {
		reply, err := f.GetAgent(f.ctx, &agentv1.GetAgentRequest{RunId: run, Id: "a", StartSeq: asked})
		require.NoError(t, err)
		assert.Equal(t, want.GetStartSeq(), reply.GetAgent().GetStartSeq())
		assert.EqualValues(t, 1, reply.GetAgent().GetHealth().GetErrors())
		assert.Contains(t, reply.GetAgent().GetHealth().GetLastError().GetMessage(), "as told")
		assert.Len(t, reply.GetTranscript(), 1)
	}
}

func TestARevisionHasTheSameAgentGoOn(t *testing.T) {
	f := newTeam(t, "review: true")
	run := f.start("team", `"draft"`)
	revision := &approvalv1.ReviseRequest{RunId: run, Id: f.awaitApproval(run, 1)}
	assert.Equal(t, []string{"a ready"}, f.states(run))
	_, err := f.approvals.Revise(f.ctx, revision)
	assert.Equal(t, codes.InvalidArgument, status.Code(err), "it says nothing")

	revision.Comment = "shorter"
	_, err = f.approvals.Revise(f.ctx, revision)
	require.NoError(t, err)
	f.approve(run, 2)
	f.wait(run)
	assert.Equal(t, []string{"a terminated"}, f.states(run))
	lines := f.transcript(run, "a")
	require.Len(t, lines, 4)
	assert.Contains(t, lines[2], "shorter")
}

func TestSteering(t *testing.T) {
	f := newTeam(t, "")
	run := f.start("team", jsontext.Of(asking))
	f.awaitApproval(run, 1)
	steer := func(step, text string) codes.Code {
		_, err := f.SteerRun(f.ctx, &runv1.SteerRunRequest{Id: run, Step: step, Text: text})
		return status.Code(err)
	}
	for _, text := range []string{"", " \n", strings.Repeat("é", 32<<10+1)} {
		assert.Equal(t, codes.InvalidArgument, steer("a", text))
	}
	assert.Equal(t, codes.FailedPrecondition, steer("b", "left"))
	assert.Equal(t, codes.OK, steer("a", "left"))
	assert.Equal(t, codes.OK, steer("", "right"))
	f.approve(run, 1)
	f.wait(run)
	assert.Equal(t, []string{"left", "right", "heard 5"}, f.transcript(run, "a")[4:])
	assert.Equal(t, codes.FailedPrecondition, steer("a", "late"))
}

func TestALargeApprovalIsAbridgedInAListingAndCanBeReadWhole(t *testing.T) {
	f := newSurrounded(t)
	f.boot(Config{})
	f.register(`{name: w, steps: [{id: a, set: ["${{ input }}", "${{ input }}"], review: true}]}`)
	large := jsontext.Of(strings.Repeat("x", 3<<20))
	var runs []string
	for _, input := range []string{large, "1"} {
		runs = append(runs, f.start("w", input))
		f.awaitApproval(runs[len(runs)-1], 1)
	}
	reply, err := f.approvals.ListApprovals(f.ctx, &approvalv1.ListApprovalsRequest{}, grpc.MaxCallRecvMsgSize(4<<20))
	require.NoError(t, err)
	require.Len(t, reply.GetApprovals(), 2)
	assert.True(t, reply.GetApprovals()[0].GetAbridged())
	assert.Equal(t, "[1,1]", reply.GetApprovals()[1].GetPayload().GetText())

	request := &approvalv1.GetApprovalRequest{RunId: runs[0], Id: reply.GetApprovals()[0].GetId()}
	whole, err := f.approvals.GetApproval(f.ctx, request)
	require.NoError(t, err)
	assert.Len(t, whole.GetApproval().GetPayload().GetText(), 2*len(large)+len("[,]"))
	f.approve(runs[0], 1)
	_, err = f.approvals.GetApproval(f.ctx, request)
	assert.Equal(t, codes.NotFound, status.Code(err))
}

func TestASavedResultIsAReferenceInTheTranscriptAndGoesWithItsRun(t *testing.T) {
	f := newTeam(t, "")
	run := f.wait(f.start("team", jsontext.Of(fmt.Sprintf(`call echo {"text":%q}`, strings.Repeat("x", 1<<20))))).GetId()
	assert.Equal(t, []string{"reference", "reference", "reference", "heard 3"}, f.transcript(run, "a"))
	require.NoError(t, f.delete(run))
	assert.Equal(t, []string{"saved"}, f.files.gone())
}

func TestAFileStaysWhileARunThatAttachedOrRecalledItDoes(t *testing.T) {
	f := newChat(t)
	f.register(`{name: look, agents: {bot: {model: m}}, steps: [{id: a, agent: bot, prompt: x, attachments: "${{ input }}"}]}`)
	maker := f.wait(f.say(`call read_file {"path":"a.png"}`)).GetId()
	recaller := f.wait(f.say("again")).GetId()
	require.NoError(t, f.delete(maker))
	assert.Empty(t, f.files.gone())

	attacher := f.wait(f.start("look", `[{"id":"read","name":"a.png"},{"id":"uploaded","name":"b.png"}]`)).GetId()
	require.NoError(t, f.delete(recaller))
	assert.Empty(t, f.files.gone())
	require.NoError(t, f.delete(attacher))
	assert.Equal(t, []string{"read", "uploaded"}, f.files.gone())
}
