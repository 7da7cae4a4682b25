package tenanttest

import (
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	channelv1 "github.com/runmesh/runmesh/gen/go/runmesh/channel/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/apijson"
	"github.com/runmesh/runmesh/pkg/client"
)

const waiting = `{name: waiting, steps: [{id: go, wait: {event: go}}]}`

// socket is a channel in JSON, with the events that it has read so far.
type socket struct {
	t      *testing.T
	conn   *websocket.Conn
	events []*eventv1.Event
}

// dial returns the handshake's status too. The headers are names and values.
func (r *rig) dial(run, query string, headers ...string) (*socket, int) {
	header := http.Header{}
	for i := 0; i < len(headers); i += 2 {
		header.Set(headers[i], headers[i+1])
	}
	//nolint:bodyclose // Dial closes it.
	conn, response, err := websocket.Dial(r.t.Context(), "ws://"+r.HTTP+"/v1/runs/"+run+"/channel?"+query, &websocket.DialOptions{HTTPHeader: header})
	require.NotNil(r.t, response, err)
	if err == nil {
		r.t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return &socket{t: r.t, conn: conn}, response.StatusCode
}

func (r *rig) handshake(run, query string, headers ...string) int {
	_, code := r.dial(run, query, headers...)
	return code
}

func (r *rig) channel(run, query string, headers ...string) *socket {
	s, code := r.dial(run, query, headers...)
	require.Equal(r.t, http.StatusSwitchingProtocols, code)
	return s
}

// next returns the next message that is no event.
func (s *socket) next() *channelv1.ServerMessage {
	for {
		kind, data, err := s.conn.Read(s.t.Context())
		require.NoError(s.t, err)
		require.Equal(s.t, websocket.MessageText, kind)
		message := &channelv1.ServerMessage{}
		require.NoError(s.t, apijson.Unmarshal(data, message))
		if message.GetEvent() == nil {
			return message
		}
		s.events = append(s.events, message.GetEvent())
	}
}

// ask takes the members of a command, but for its id.
func (s *socket) ask(want codes.Code, command string) {
	s.t.Helper()
	require.NoError(s.t, s.conn.Write(s.t.Context(), websocket.MessageText, []byte(`{"id": "mine", `+command+`}`)))
	reply := s.next().GetReply()
	assert.Equal(s.t, "mine", reply.GetId())
	assert.Equal(s.t, want, codes.Code(reply.GetError().GetCode()), "%.100s: %s", command, reply)
}

func (s *socket) awaitEnd(want codes.Code, closeCode websocket.StatusCode) {
	s.t.Helper()
	end := s.next().GetEnd()
	require.NotNil(s.t, end)
	assert.Equal(s.t, want, codes.Code(end.GetError().GetCode()))
	_, _, err := s.conn.Read(s.t.Context())
	assert.Equal(s.t, closeCode, websocket.CloseStatus(err))
}

func TestAChannelsCommandsNeedTheRightsOfTheirCalls(t *testing.T) {
	r := newRig(t, furnishable)
	owner, reader := r.user("alpha", "owner", admin), r.user("alpha", "reader", viewer)
	e, other := furnish(t, owner)
	commands := []string{
		`"approve": {"id": "$APPROVAL", "data": {"n": 1}}`, `"reject": {"id": "$REJECTION"}`, `"revise": {"id": "$REVIEW", "comment": "more"}`,
		`"input": {"event": "poke"}`, `"steer": {"text": "Hurry."}`, `"cancel": {"reason": "enough"}`,
	}
	run := e["RUN"]
	for _, s := range []*socket{
		r.channel(run, "", "Authorization", "Bearer "+reader.token),
		r.channel(run, "token="+owner.runToken(run).token),
		r.channel(run, "ticket="+owner.ticket(run)),
		r.channel(run, "ticket="+reader.ticket(run, approve, signal, steer, cancel)),
		r.channel(run, "ticket="+owner.runToken(run).ticket(run, approve, signal, steer, cancel)),
	} {
		for _, command := range commands {
			s.ask(codes.PermissionDenied, e.fill(command))
		}
		s.ask(codes.OK, `"ping": {}`)
	}

	s := r.channel(run, "ticket="+owner.ticket(run, approve, signal, steer, cancel))
	s.ask(codes.NotFound, other.fill(`"cancel": {"id": "$RUN"}`))
	for _, command := range commands {
		s.ask(codes.OK, e.fill(command))
	}
	s.awaitEnd(codes.OK, websocket.StatusNormalClosure)
	var types []string
	for _, event := range s.events {
		if event.Seq != nil {
			types = append(types, event.GetType())
			assert.EqualValues(t, len(types), event.GetSeq())
		}
	}
	assert.Subset(t, types, []string{"approval.resolved", "signal.received", "agent.steered", "run.cancelled"})
}

func TestAHandshakeIsRefusedAsACallIs(t *testing.T) {
	r := newRig(t, `cors: {origins: ["https://app.test"]}`)
	run := r.root.start(waiting, client.StartOptions{})
	token, ticket := "token="+r.root.runToken(run).token, "ticket="+r.root.ticket(run)
	for origin, want := range map[string]int{"http://" + r.HTTP: 101, "https://app.test": 101, "https://other.test": 403, "http://app.test": 403, "null": 403} {
		assert.Equal(t, want, r.handshake(run, token, "Origin", origin), origin)
	}
	assert.Equal(t, 403, r.handshake(run, ticket, "Origin", "https://other.test"))
	assert.Equal(t, 101, r.handshake(run, ticket), "a page that is refused does not spend the ticket")
	assert.Equal(t, 401, r.handshake(run, ""))
	assert.Equal(t, 401, r.handshake(run, "token="+r.Token))
	assert.Equal(t, 400, r.handshake(run, token+"&types=nonsense"))
}

func TestAChannelOutlastsBadCommandsAndResumesAfterARestart(t *testing.T) {
	r := newRig(t, "limits: {run_input: 64KiB, workflow_source: 64KiB}")
	run := r.root.start(waiting, client.StartOptions{})
	r.root.await(run, "step.started", 1)
	token := "token=" + r.root.runToken(run, signal).token

	s := r.channel(run, token)
	for _, command := range []string{`"dance": {}`, `"ping": null`, `"input": {}`, `"input": {"event": "go", "payload": "` + strings.Repeat("x", 100<<10) + `"}`} {
		s.ask(codes.InvalidArgument, command)
	}
	require.NoError(t, s.conn.Write(t.Context(), websocket.MessageText, []byte("hello")))
	assert.Contains(t, s.next().GetReply().GetError().GetMessage(), "invalid JSON")
	require.NoError(t, s.conn.Write(t.Context(), websocket.MessageText, make([]byte, 2<<20)))
	_, _, err := s.conn.Read(t.Context())
	assert.Equal(t, websocket.StatusMessageTooBig, websocket.CloseStatus(err))

	s = r.channel(run, token+"&afterSeq=2")
	r.restart()
	s.awaitEnd(codes.Unavailable, 4014)
	s = r.channel(run, token+"&afterSeq=2&types=signal.received,run.*")
	s.ask(codes.OK, `"input": {"event": "go", "payload": 9007199254740993}`)
	s.awaitEnd(codes.OK, websocket.StatusNormalClosure)
	require.Len(t, s.events, 2)
	assert.EqualValues(t, 3, s.events[0].GetSeq())
	assert.Equal(t, "9007199254740993", s.events[0].GetSignalReceived().GetPayload().GetText())
}

func TestARevokedKeyEndsItsChannelsAndWatches(t *testing.T) {
	r := newRig(t, "")
	ada := r.user("alpha", "ada", developer)
	run := ada.start(waiting, client.StartOptions{})
	session, _ := ada.signIn()
	sockets := []*socket{r.channel(run, "", "Authorization", "Bearer "+ada.token), r.channel(run, "ticket="+session.ticket(run))}
	options := client.WatchAllOptions{Types: []string{"run.failed"}, OnCursor: func(string) { r.root.revoke(ada) }}
	assertCode(t, codes.Unauthenticated, session.ListenAll(t.Context(), &client.Listeners{}, options), "a session's watch")
	for _, s := range sockets {
		s.awaitEnd(codes.Unauthenticated, 4016)
	}
}
