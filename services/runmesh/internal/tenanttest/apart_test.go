package tenanttest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

func TestTwoTenantsShareNothingByUsingTheSameNames(t *testing.T) {
	const source = `
name: same
concurrency: {key: one, limit: 1}
sandbox: {secrets: [WHO]}
tools: {hold: {worker: queue}}
agents: {clerk: {model: fake/talker}}
steps:
  - {id: talk, agent: clerk, prompt: Hi., conversation: chat}
  - {id: count, run: 'printf %s "${#WHO}"'}
  - {id: hold, tool: hold, with: {said: "${{ steps.talk.text }}", length: "${{ steps.count.stdout }}"}}
`
	r := newRig(t, "")
	// The first run is still in flight, with its slot, when the second starts.
	for _, tenant := range []struct{ name, length string }{{"alpha", "14"}, {"beta", "13"}} {
		owner := r.user(tenant.name, "same", admin)
		require.NoError(t, errorOf(owner.PutSecret(t.Context(), "WHO", "value of "+tenant.name, client.SecretOptions{AllowEnv: true})))
		run := owner.start(source, client.StartOptions{IdempotencyKey: "same"})
		owner.await(run, "tool.queued", 1)
		message, err := owner.work("queue").Recv()
		require.NoError(t, err)
		assert.Equal(t, []string{tenant.name, run}, []string{message.GetCall().GetTenant(), message.GetCall().GetRunId()})
		assert.JSONEq(t, `{"said": "Hello.", "length": "`+tenant.length+`"}`, message.GetCall().GetArguments().GetText())
	}
}

func TestAWorkflowCannotNameAnotherTenantsThings(t *testing.T) {
	r, ctx := newRig(t, ""), t.Context()
	owner, outsider := r.user("alpha", "ada", admin), r.user("beta", "eve", admin)
	snapshot, file := owner.start(setup, client.StartOptions{}), owner.upload("alpha.txt")
	owner.output(snapshot)
	built, err := owner.Get(ctx, snapshot)
	require.NoError(t, err)
	require.NoError(t, errorOf(owner.PutSecret(ctx, "PRIVATE", "a secret value", client.SecretOptions{AllowEnv: true})))

	for body, cause := range map[string]string{
		`sandbox: {from: alpha-setup}, steps: [{id: a, run: ls}]`:                                                 "no snapshot",
		`sandbox: {from: ` + snapshot + `}, steps: [{id: a, run: ls}]`:                                            "no snapshot",
		`sandbox: {secrets: [PRIVATE]}, steps: [{id: a, run: ls}]`:                                                "PRIVATE",
		`steps: [{id: a, workflow: alpha-setup@` + built.GetDigest() + `}]`:                                       "no workflow",
		`agents: {b: {model: fake/talker}}, steps: [{id: a, agent: b, prompt: Hi., attachments: [` + file + `]}]`: file,
	} {
		run, err := outsider.Wait(ctx, outsider.start("{name: thief, "+body+"}", client.StartOptions{}))
		require.NoError(t, err)
		assert.Contains(t, run.GetError().GetMessage(), cause, body)
	}
	assertCode(t, codes.InvalidArgument, errorOf(outsider.Register(ctx, `{name: thief, uses: [alpha-setup], steps: [{id: a, set: 1}]}`)), "uses")
	assertCode(t, codes.NotFound, errorOf(outsider.Start(ctx, "thief", client.StartOptions{Attachments: []string{file}})), "an attachment")
	assert.ErrorContains(t, errorOf(outsider.CreateSandbox(ctx, &sandboxv1.CreateSandboxRequest{Secrets: []string{"PRIVATE"}})), "PRIVATE")

	const hooked = `{name: hooked, triggers: [{webhook: {signature: github, secret: HOOK}}], steps: [{id: a, set: 1}]}`
	owner.hook(hooked, "the owner's secret")
	outsider.hook(hooked, "the outsider's secret")
	assert.Equal(t, 401, r.deliver("alpha/hooked", "the outsider's secret", "{}").code)
	assert.Equal(t, 200, r.deliver("alpha/hooked", "the owner's secret", "{}").code)
}
