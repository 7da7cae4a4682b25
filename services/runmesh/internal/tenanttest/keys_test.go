package tenanttest

import (
	"bytes"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/apikey"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

const gate = `{name: gate, steps: [{id: ask, approval: {message: Go}}]}`

func TestNoKeyMakesOrEndsAGreaterOne(t *testing.T) {
	r, ctx := newRig(t, ""), t.Context()
	boss := r.root.newKey("boss", admin, client.KeyOptions{Tenant: "alpha", TTL: time.Hour})
	chief := r.user("alpha", "chief", operator)
	r.user("beta", "other", viewer)

	assertCode(t, codes.PermissionDenied, errorOf(boss.CreateKey(ctx, "up", operator, client.KeyOptions{})), "a higher role")
	assertCode(t, codes.PermissionDenied, errorOf(boss.RevokeKey(ctx, chief.keyID)), "an operator's key")
	assertCode(t, codes.InvalidArgument, errorOf(boss.CreateKey(ctx, "operator", viewer, client.KeyOptions{})), "a reserved name")
	assertCode(t, codes.NotFound, errorOf(boss.RevokeKey(ctx, "*")), "a wildcard")
	for _, tenant := range []string{"beta", client.AllTenants} {
		assert.Equal(t, 403, r.send(boss.token, "GET /v1/keys?tenant="+tenant, "").code)
	}
	run := boss.start(gate, client.StartOptions{})
	reader := boss.newKey("reader", viewer, client.KeyOptions{TTL: 48 * time.Hour})
	assertCode(t, codes.PermissionDenied, errorOf(reader.CreateRunToken(ctx, run, client.RunTokenOptions{Rights: []keyv1.RunRight{cancel}})), "a viewer's rights")

	keys := map[string]*keyv1.Key{}
	for key, err := range chief.Keys(ctx, client.AllTenants) {
		require.NoError(t, err)
		assert.Empty(t, key.GetToken())
		keys[key.GetName()] = key
	}
	require.Len(t, keys, 4)
	end := keys["boss"].GetExpireTime().AsTime()
	assert.Equal(t, end, keys["reader"].GetExpireTime().AsTime())
	token, err := reader.CreateRunToken(ctx, run, client.RunTokenOptions{TTL: 24 * time.Hour})
	require.NoError(t, err)
	assert.False(t, token.GetExpireTime().AsTime().After(end))
}

func TestOnlyATokensHashIsStored(t *testing.T) {
	r := newRig(t, "")
	owner := r.user("alpha", "ada", admin)
	owner.output(owner.start(setup, client.StartOptions{}))
	random, hashed, data := strings.Split(owner.token, ".")[2], false, os.DirFS(r.data)
	require.NoError(t, fs.WalkDir(data, ".", func(path string, _ fs.DirEntry, _ error) error {
		content, _ := fs.ReadFile(data, path)
		assert.False(t, bytes.Contains(content, []byte(random)), "%s has the token", path)
		hashed = hashed || bytes.Contains(content, apikey.Hash(owner.token))
		return nil
	}))
	assert.True(t, hashed)
}

func TestOpenStreamsEndWithTheirKey(t *testing.T) {
	for why, ttl := range map[string]time.Duration{"revoked": 0, "expired": 4 * time.Second} {
		t.Run(why, func(t *testing.T) {
			r := newRig(t, "")
			run := r.user("alpha", "stays", developer).start(gate, client.StartOptions{})
			leaver := r.root.newKey("leaves", developer, client.KeyOptions{Tenant: "alpha", TTL: ttl})
			browser := leaver.runToken(run)

			watch, err := eventv1.NewEventServiceClient(r.conn).WatchRun(rpc.WithToken(t.Context(), leaver.token),
				&eventv1.WatchRunRequest{RunId: run, Types: []string{"run.started"}})
			require.NoError(t, err)
			require.NoError(t, errorOf(watch.Recv()))
			events, worker := r.send("", "GET /v1/runs/"+run+"/stream?token="+browser.token, ""), leaver.work("idle")
			require.Equal(t, 200, events.code)
			waited := make(chan error, 1)
			go func() { waited <- errorOf(leaver.Wait(t.Context(), run)) }()
			if ttl == 0 {
				r.root.revoke(leaver)
			}

			for what, err := range map[string]error{"a watch": errorOf(watch.Recv()), "a worker": errorOf(worker.Recv()), "a wait": <-waited} {
				assertCode(t, codes.Unauthenticated, err, what)
				assert.ErrorContains(t, err, why)
			}
			assert.Regexp(t, "event: error\ndata: .*"+why, events.text())
			assertCode(t, codes.Unauthenticated, errorOf(browser.Get(t.Context(), run)), "a new call")
		})
	}
}

func TestOnlyANamedApproverOrItsRunTokenDecides(t *testing.T) {
	r, ctx := newRig(t, ""), t.Context()
	release, boss := r.user("alpha", "release", developer), r.user("alpha", "boss", admin)
	run := boss.start(`{name: ship, steps: [{id: ask, approval: {message: Go, approvers: [release]}}], output: "${{ steps.ask.approver }}"}`, client.StartOptions{})
	id := boss.await(run, "approval.requested", 1)[0].GetApprovalRequested().GetId()

	assertCode(t, codes.PermissionDenied, boss.Approve(ctx, run, id, client.DecisionOptions{}), "an admin who is not named")
	assertCode(t, codes.PermissionDenied, boss.runToken(run, approve).Approve(ctx, run, id, client.DecisionOptions{}), "that admin's run token")
	assertCode(t, codes.NotFound, r.user("beta", "release", admin).Approve(ctx, run, id, client.DecisionOptions{}), "a namesake in another tenant")
	require.NoError(t, release.runToken(run, approve).Approve(ctx, run, id, client.DecisionOptions{}))
	assert.Equal(t, `"release"`, boss.output(run))
}
