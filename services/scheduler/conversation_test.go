package scheduler

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	conversationv1 "github.com/runmesh/runmesh/gen/go/runmesh/conversation/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	chatKey = "a.b *> é"
	chatter = `
name: chat
tools: {slow: {description: x, worker: nobody}}
agents: {bot: {model: m, tools: [slow, ask_user, read_file]}}
`
	chatStep = `{id: a, agent: bot, conversation: "` + chatKey + `", prompt: "${{ %s }}"}`
	asking   = `call ask_user {"question":"well?"}`
)

// newChat has the workflow `chat`, which says its input in the one conversation.
func newChat(t *testing.T) *surrounded {
	f := newSurrounded(t)
	f.boot(Config{})
	f.register(chatter + "steps: [" + fmt.Sprintf(chatStep, "input") + "]\noutput: ${{ steps.a.text }}")
	return f
}

func (f *surrounded) say(text string) string { return f.start("chat", jsontext.Of(text)) }

func (f *surrounded) answer(run string) string { return f.wait(run).GetOutput().GetText() }

// history returns the conversation, which must have a version.
func (f *surrounded) history(version int64) (messages []*modelv1.Message) {
	request := &conversationv1.GetConversationRequest{Workflow: "chat", Agent: "bot", Key: chatKey, PageSize: 3}
	for {
		reply, err := f.GetConversation(f.ctx, request)
		require.NoError(f.t, err)
		assert.Equal(f.t, version, reply.GetConversation().GetVersion())
		messages = append(messages, reply.GetMessages()...)
		if request.PageToken = reply.GetNextPageToken(); request.GetPageToken() == "" {
			return messages
		}
	}
}

func (f *surrounded) forget() {
	_, err := f.DeleteConversation(f.ctx, &conversationv1.DeleteConversationRequest{Workflow: "chat", Agent: "bot", Key: chatKey})
	require.NoError(f.t, err)
}

// assertOneAtATime checks that each answer was given to all that came before it, and returns what was asked.
func assertOneAtATime(t *testing.T, messages []*modelv1.Message) (asked []string) {
	for i := 0; i < len(messages); i += 2 {
		asked = append(asked, messages[i].GetParts()[0].GetText())
		assert.Equal(t, fmt.Sprint("heard ", i+1), messages[i+1].GetParts()[0].GetText())
	}
	return asked
}

func TestRunsTakeTheirTurnsInTheOrderInWhichTheyCame(t *testing.T) {
	f := newChat(t)
	holder := f.say(asking)
	f.awaitApproval(holder, 1)
	var waiting []string
	for i := range 4 {
		waiting = append(waiting, f.say(fmt.Sprint(i)))
		f.awaitQueue(waiting[i])
	}
	run, err := f.GetRun(f.ctx, &runv1.GetRunRequest{Id: waiting[0]})
	require.NoError(t, err)
	assert.Equal(t, "conversation", run.GetRun().GetWaitingOn()[0].GetKind())
	assert.Equal(t, []string{"a initializing"}, f.states(waiting[0]))

	_, err = f.CancelRun(f.ctx, &runv1.CancelRunRequest{Id: waiting[1]})
	require.NoError(t, err)
	f.approve(holder, 1)
	for i, want := range map[int]string{0: `"heard 5"`, 2: `"heard 7"`, 3: `"heard 9"`} {
		assert.Equal(t, want, f.answer(waiting[i]))
	}
}

func TestParallelRunsAndMapItemsLoseNoTurn(t *testing.T) {
	f := newChat(t)
	f.register(chatter + `steps: [{id: each, map: "${{ input }}", concurrency: 4, do: [` + fmt.Sprintf(chatStep, "item") + `]}]`)
	var runs, want []string
	for run := range 4 {
		for item := range 4 {
			want = append(want, fmt.Sprint(run, "-", item))
		}
		runs = append(runs, f.start("chat", jsontext.Of(want[4*run:])))
	}
	for _, run := range runs {
		require.Nil(t, f.wait(run).GetError())
	}
	assert.ElementsMatch(t, want, assertOneAtATime(t, f.history(16)))
}

func TestAConcurrencyKeyIsNoConversations(t *testing.T) {
	f := newChat(t)
	f.register(chatter + `concurrency: {key: "` + chatKey + `", limit: 1}` + "\nsteps: [" + fmt.Sprintf(chatStep, "input") + "]\noutput: ${{ steps.a.text }}")
	first, second := f.say("one"), f.say("two")
	assert.ElementsMatch(t, []string{`"heard 1"`, `"heard 3"`}, []string{f.answer(first), f.answer(second)})
}

func TestACancellationInAToolCallLeavesAValidHistory(t *testing.T) {
	f := newChat(t)
	cancelled := f.say("call slow {}")
	f.awaitEvent(cancelled, "tool.queued", 1)
	next := f.say("go on")
	_, err := f.CancelRun(f.ctx, &runv1.CancelRunRequest{Id: cancelled})
	require.NoError(t, err)

	assert.Equal(t, `"heard 4"`, f.answer(next))
	messages := f.history(2)
	call, result := messages[1].GetParts()[0].GetToolCall(), messages[2].GetParts()[0].GetToolResult()
	assert.Equal(t, "c", call.GetId())
	assert.Equal(t, "c", result.GetCallId())
	assert.True(t, result.GetIsError())
}

func TestDeletingARunLeavesItsConversationAndRevivesNoDeletedOne(t *testing.T) {
	f := newChat(t)
	first, second := f.wait(f.say("one")).GetId(), f.wait(f.say("two")).GetId()
	require.NoError(t, f.delete(second))
	assert.Equal(t, []string{"one", "two"}, assertOneAtATime(t, f.history(2)))

	f.forget()
	// A deletion does its run's chores again, and with them the save of version 1.
	require.NoError(t, f.delete(first))
	_, err := f.GetConversation(f.ctx, &conversationv1.GetConversationRequest{Workflow: "chat", Agent: "bot", Key: chatKey})
	assert.Equal(t, codes.NotFound, status.Code(err))
	assert.Equal(t, `"heard 1"`, f.answer(f.say("three")))
}

func TestADeletionHoldsAgainstTheStepThatHasTheConversation(t *testing.T) {
	f := newChat(t)
	for _, history := range []string{"never stored", "stored"} {
		holder := f.say(asking)
		f.awaitApproval(holder, 1)
		f.forget()
		f.approve(holder, 1)
		require.Nil(t, f.wait(holder).GetError())
		assert.Equal(t, `"heard 1"`, f.answer(f.say("afresh")), history)
	}
}

func TestALoopOnOneKeyJournalsItsHistoryOnce(t *testing.T) {
	f := newChat(t)
	long := strings.Repeat("x", 600<<10)
	f.wait(f.say(long))
	f.register(chatter + `steps: [{id: again, loop: {times: 10}, do: [` + fmt.Sprintf(chatStep, "'more'") + `]}]`)
	stored := func() uint64 {
		return f.stream(topology.JournalStream).Bytes + f.stream("OBJ_"+topology.BlobsBucket).Bytes
	}
	before := stored()
	run := f.wait(f.start("chat", ""))
	require.Nil(t, run.GetError())
	assert.Less(t, stored()-before, uint64(len(long)*5/4))
	assert.Len(t, assertOneAtATime(t, f.history(11)), 11)
}

func TestAConversationsPagesAreOfOneVersion(t *testing.T) {
	f := newChat(t)
	f.wait(f.say("one"))
	request := &conversationv1.GetConversationRequest{Workflow: "chat", Agent: "bot", Key: chatKey, PageSize: 1}
	first, err := f.GetConversation(f.ctx, request)
	require.NoError(t, err)
	f.wait(f.say("two"))
	for token, want := range map[string]codes.Code{first.GetNextPageToken(): codes.Aborted, "2-9": codes.InvalidArgument, "2--1": codes.InvalidArgument} {
		request.PageToken = token
		_, err = f.GetConversation(f.ctx, request)
		assert.Equal(t, want, status.Code(err), token)
	}
}
