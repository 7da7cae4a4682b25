package tenanttest

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

func (u user) ticket(run string, rights ...keyv1.RunRight) string {
	reply, err := u.CreateTicket(u.rig.t.Context(), client.TicketOptions{RunID: run, Rights: rights})
	require.NoError(u.rig.t, err)
	return reply.GetTicket()
}

func (r *rig) redeem(ticket string) reply {
	return r.send("", "POST /v1/tickets:redeem", `{"ticket": "`+ticket+`"}`)
}

func (u user) signIn() (user, time.Time) {
	var session struct {
		Token      string
		ExpireTime time.Time
	}
	got := u.rig.redeem(u.ticket(""))
	require.Equal(u.rig.t, http.StatusOK, got.code)
	require.NoError(u.rig.t, json.NewDecoder(got.body).Decode(&session))
	return u.rig.as(session.Token), session.ExpireTime
}

func TestASessionIsItsMakerUntilTheKeyEnds(t *testing.T) {
	r := newRig(t, "")
	ada := r.user("alpha", "ada", developer)
	session, end := ada.signIn()
	assert.WithinDuration(t, time.Now().Add(12*time.Hour), end, time.Hour)
	spent, unspent := ada.ticket(""), ada.ticket("")
	require.Equal(t, http.StatusOK, r.redeem(spent).code)

	r.restart()
	session = r.as(session.token)
	caller, err := session.Caller(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []any{"alpha", "ada", developer, ada.keyID}, []any{caller.GetTenant(), caller.GetName(), caller.GetRole(), caller.GetKeyId()})
	assertCode(t, codes.PermissionDenied, errorOf(session.CreateKey(t.Context(), "more", viewer, client.KeyOptions{})), "a developer's session")
	assert.Contains(t, r.redeem(spent).text(), "has been used")
	_, next := session.signIn()
	assert.Equal(t, end, next, "a session cannot prolong itself")
	_, soon := r.root.newKey("brief", viewer, client.KeyOptions{TTL: time.Hour}).signIn()
	assert.False(t, soon.After(time.Now().Add(time.Hour)), "nor outlast its key")

	r.root.revoke(ada)
	assertCode(t, codes.Unauthenticated, errorOf(session.Caller(t.Context())), "a revoked key's session")
	assert.Contains(t, r.redeem(unspent).text(), "revoked")
	for _, err := range r.root.Keys(t.Context(), client.AllTenants) {
		require.NoError(t, err, "spent tickets are no keys")
	}
}

func TestATicketWorksOnceAndForOneThing(t *testing.T) {
	r := newRig(t, "")
	ticket, statuses := r.root.ticket(""), make([]int, 8)
	var all sync.WaitGroup
	for i := range statuses {
		all.Go(func() { statuses[i] = r.redeem(ticket).code })
	}
	all.Wait()
	assert.ElementsMatch(t, []int{200, 401, 401, 401, 401, 401, 401, 401}, statuses)

	run, other := r.root.start(waiting, client.StartOptions{}), r.root.start(waiting, client.StartOptions{})
	forChannel := r.root.ticket(run)
	assert.Contains(t, r.redeem(forChannel).text(), "does not sign in")
	assert.Equal(t, http.StatusUnauthorized, r.handshake(other, "ticket="+forChannel))
	assert.Equal(t, http.StatusUnauthorized, r.handshake(run, "ticket="+r.root.ticket("")))
	assert.Equal(t, http.StatusSwitchingProtocols, r.handshake(run, "ticket="+forChannel), "a refusal does not spend it")
	assert.Equal(t, http.StatusUnauthorized, r.handshake(run, "ticket="+forChannel))

	ticket = r.root.ticket("")
	for _, token := range []string{ticket, strings.Replace(ticket, "rmt_", "rms_", 1)} {
		assert.Equal(t, http.StatusUnauthorized, r.send(token, "GET /v1/caller", "").code, "a ticket is no token")
	}
	assert.Contains(t, r.redeem(r.Token).text(), "is not valid")
	assertCode(t, codes.PermissionDenied, errorOf(r.root.runToken(run).CreateTicket(t.Context(), client.TicketOptions{})), "a run token signs in")
}

func TestNothingOutlastsTheTicketOrSessionThatItCameFrom(t *testing.T) {
	r := newRig(t, "")
	run := r.root.start(waiting, client.StartOptions{})
	for run, life := range map[string]time.Duration{"": 15 * time.Minute, run: time.Minute} {
		before := time.Now().Truncate(time.Second)
		made, err := r.root.CreateTicket(t.Context(), client.TicketOptions{RunID: run})
		require.NoError(t, err)
		assert.WithinRange(t, made.GetExpireTime().AsTime(), before.Add(life), time.Now().Add(life))
	}

	issue := func(u user) error {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+u.token)
		return errorOf(eventv1.NewEventServiceClient(r.conn).IssueNatsCredentials(ctx, &eventv1.IssueNatsCredentialsRequest{Name: "audit"}))
	}
	for _, maker := range []user{r.root, r.user("alpha", "ada", admin)} {
		session, end := maker.signIn()
		key, err := session.CreateKey(t.Context(), "more", viewer, client.KeyOptions{})
		require.NoError(t, err)
		assert.WithinDuration(t, end, key.GetExpireTime().AsTime(), 0)
		require.NoError(t, issue(maker))
		assertCode(t, codes.PermissionDenied, issue(session), "a session's NATS credentials")
	}
}
