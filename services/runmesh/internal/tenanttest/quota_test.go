package tenanttest

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

const hookedGate = `{name: gate, triggers: [{webhook: {signature: github, secret: HOOK}}], steps: [{id: ask, approval: {message: Go}}]}`

func (u user) hook(source, secret string) {
	require.NoError(u.rig.t, errorOf(u.PutSecret(u.rig.t.Context(), "HOOK", secret, client.SecretOptions{})))
	u.register(source)
}

func (r *rig) deliver(address, secret, body string) reply {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return r.send("", "POST /v1/webhooks/"+address, body, "X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
}

func assertOverQuota(t *testing.T, got reply, key string) {
	t.Helper()
	assert.Equal(t, 429, got.code)
	assert.Regexp(t, `^[1-9]\d*$`, got.header.Get("Retry-After"))
	assert.Contains(t, got.text(), key)
}

func TestARateHoldsOnEveryPathAndForOneTenant(t *testing.T) {
	const key, secret = "quotas.default.requests_per_second", "the hook's secret"
	r, ctx := newRig(t, "quotas: {default: {requests_per_second: 0.001, request_burst: 4}, tenants: {default: {}}}"), t.Context()
	owner, revoked := r.user("alpha", "ada", admin), r.user("alpha", "gone", admin)
	r.root.revoke(revoked)
	owner.hook(hookedGate, secret)
	for range 5 {
		assert.Equal(t, 401, r.send(revoked.token, "GET /v1/runs", "").code, "a stranger uses up nothing")
		assert.Equal(t, 401, r.deliver("alpha/gate", "a wrong guess", "{}").code)
	}
	run, err := owner.Start(ctx, "gate", client.StartOptions{})
	require.NoError(t, err)
	browser := owner.runToken(run.GetId())
	for _, want := range []codes.Code{codes.OK, codes.OK, codes.OK, codes.OK, codes.ResourceExhausted} {
		assertCode(t, want, errorOf(browser.Get(ctx, run.GetId())), "a run token has a rate apart")
	}
	require.Equal(t, 200, r.deliver("alpha/gate", secret, "{}").code)

	_, err = owner.Caller(ctx)
	assertCode(t, codes.ResourceExhausted, err, "the fifth call")
	assert.IsType(t, &errdetails.RetryInfo{}, status.Convert(err).Details()[0])
	assertOverQuota(t, r.send(owner.token, "GET /v1/runs", ""), key)
	assertOverQuota(t, r.deliver("alpha/gate", secret, "[]"), key)
	for range 4 {
		require.Equal(t, 200, r.send(owner.token, "GET /v1/models", "").code)
	}
	assertOverQuota(t, r.send(owner.token, "POST /v1/chat/completions", chat), key)
	assert.NoError(t, errorOf(r.user("beta", "bob", viewer).Caller(ctx)))
}

func TestTheClientWaitsAsLongAsItIsTold(t *testing.T) {
	r := newRig(t, "quotas: {default: {requests_per_second: 5, request_burst: 1}}")
	assert.Equal(t, `{"a":1}`, r.root.output(r.root.start(`{name: short, steps: [{id: a, set: 1}]}`, client.StartOptions{})))
}

// race makes many attempts at once, and counts those that are not over a quota.
func race(t *testing.T, attempt func() error) int {
	admitted := make(chan struct{}, 8)
	var attempts sync.WaitGroup
	for range cap(admitted) {
		attempts.Go(func() {
			if err := attempt(); err == nil {
				admitted <- struct{}{}
			} else {
				assertCode(t, codes.ResourceExhausted, err, "an attempt")
			}
		})
	}
	attempts.Wait()
	return len(admitted)
}

func TestUnfinishedRunsAreBoundedButChildrenAlwaysStart(t *testing.T) {
	const key, secret = "quotas.tenants.alpha.unfinished_runs", "the hook's secret"
	r, ctx := newRig(t, "quotas: {tenants: {alpha: {unfinished_runs: 3}}}"), t.Context()
	owner := r.user("alpha", "ada", admin)
	owner.hook(hookedGate, secret)
	once := client.StartOptions{IdempotencyKey: "once"}
	owner.register(`{name: child, steps: [{id: a, set: 1}]}`)
	parent := owner.start(`{name: parent, steps: [{id: hold, wait: {event: go}}, {id: down, workflow: child}]}`, once)

	assert.Equal(t, 2, race(t, func() error { return errorOf(owner.Start(ctx, "gate", client.StartOptions{})) }))
	assertOverQuota(t, r.send(owner.token, "POST /v1/runs", `{"workflow": "gate"}`), key)
	assertOverQuota(t, r.deliver("alpha/gate", secret, "{}"), key)
	repeated, err := owner.Start(ctx, "parent", once)
	require.NoError(t, err)
	assert.Equal(t, parent, repeated.GetId())
	r.user("beta", "bob", developer).start(gate, client.StartOptions{})

	require.NoError(t, errorOf(owner.Signal(ctx, parent, "go", client.SignalOptions{})))
	owner.output(parent)
	assert.Contains(t, r.deliver("alpha/gate", secret, "{}").text(), "DELIVERY_OUTCOME_STARTED")
}

func TestDirectSandboxesAreBounded(t *testing.T) {
	r, ctx := newRig(t, "quotas: {default: {direct_sandboxes: 2}}"), t.Context()
	create := func(u user) error { return errorOf(u.CreateSandbox(ctx, &sandboxv1.CreateSandboxRequest{})) }
	assert.Equal(t, 2, race(t, func() error { return create(r.root) }))
	assertOverQuota(t, r.send(r.Token, "POST /v1/sandboxes", ""), "quotas.default.direct_sandboxes")
	assert.NoError(t, create(r.user("beta", "bob", developer)))
	require.NoError(t, errorOf(r.root.KillSandboxes(ctx, client.SandboxFilter{All: true})))
	assert.NoError(t, create(r.root))
}
