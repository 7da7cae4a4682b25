package tenanttest

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	"github.com/runmesh/runmesh/pkg/client"
)

func TestARunTokenReachesDownButNotUp(t *testing.T) {
	r, ctx := newRig(t, ""), t.Context()
	owner := r.user("alpha", "ada", developer)
	owner.register(`{name: leaf, steps: [{id: ask, approval: {message: Go}}]}`)
	owner.register(`{name: middle, steps: [{id: down, workflow: leaf}]}`)
	top := owner.start(`{name: top, steps: [{id: make, run: "echo made > $RUNMESH_OUTPUT/made.txt"}, {id: down, workflow: middle}]}`, client.StartOptions{})
	browser := owner.runToken(top, approve)
	middle := browser.childOf(top)
	leaf := browser.childOf(middle)
	id := browser.await(leaf, "approval.requested", 1)[0].GetApprovalRequested().GetId()

	made := browser.await(top, "sandbox.command_completed", 1)[0].GetSandboxCommandCompleted().GetAttachments()[0].GetId()
	require.NoError(t, errorOf(browser.Download(ctx, made, io.Discard)))
	assertCode(t, codes.NotFound, errorOf(browser.Download(ctx, owner.upload("other.txt"), io.Discard)), "a file of no run")

	below := owner.runToken(middle)
	assertCode(t, codes.NotFound, errorOf(below.Get(ctx, top)), "the run above")
	assertCode(t, codes.NotFound, errorOf(below.Download(ctx, made, io.Discard)), "a file of the run above")
	assert.Equal(t, 403, r.send(browser.token, "GET /v1/approvals", "").code, "the whole tenant's approvals")
	require.NoError(t, browser.Approve(ctx, leaf, id, client.DecisionOptions{}))
	browser.output(top)
}

func TestOnlyAStreamTakesATokenInItsURLAndOnlyARunToken(t *testing.T) {
	r := newRig(t, "")
	run := r.root.start(`{name: short, steps: [{id: a, set: 1}]}`, client.StartOptions{})
	token, path := r.root.runToken(run).token, "GET /v1/runs/"+run

	events := r.send("", path+"/stream?types=run.completed&token="+token, "").text()
	assert.Contains(t, events, "event: run.completed")
	assert.NotContains(t, events, "event: run.started")
	assert.Equal(t, 401, r.send("", path+"?token="+token, "").code)
	for _, key := range []string{r.Token, r.user("", "ada", viewer).token, "rmr_forged", ""} {
		assert.Equal(t, 401, r.send("", path+"/stream?token="+key, "").code)
	}
}

func TestOnlyAListedOriginIsAllowed(t *testing.T) {
	const listed, allow = "https://app.example.com", "Access-Control-Allow-Origin"
	r := newRig(t, "cors: {origins: ['"+listed+"']}")
	preflight := func(origin string) reply {
		return r.send("", "OPTIONS /v1/runs", "", "Origin", origin, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization")
	}
	allowed := preflight(listed)
	assert.Equal(t, []any{204, listed, "authorization"}, []any{allowed.code, allowed.header.Get(allow), allowed.header.Get("Access-Control-Allow-Headers")})
	refused := r.send("", "GET /v1/runs", "", "Origin", listed)
	assert.Equal(t, []any{401, listed}, []any{refused.code, refused.header.Get(allow)}, "a page can read why it was refused")

	for _, origin := range []string{listed + ".example.org", "http://app.example.com", "null"} {
		assert.Contains(t, preflight(origin).text(), "cors.origins")
		assert.Empty(t, r.send(r.Token, "GET /v1/runs", "", "Origin", origin).header.Get(allow))
	}
}

// childOf polls, because a parent's journal names a child before the child's own begins.
func (u user) childOf(run string) string {
	t := u.rig.t
	child := u.await(run, "tool.started", 1)[0].GetToolStarted().GetChildRunId()
	require.Eventually(t, func() bool { return errorOf(u.Get(t.Context(), child)) == nil }, 20*time.Second, 10*time.Millisecond)
	return child
}
