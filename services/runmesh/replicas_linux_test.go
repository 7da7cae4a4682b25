package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/replica"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// broker returns the name of the one with an id.
func (p *processes) broker(id string) string {
	if id == p.replicaID(mesh.SandboxBroker) {
		return mesh.SandboxBroker
	}
	require.Equal(p.u.t, p.replicaID(mesh.SandboxBroker+twin), id)
	return mesh.SandboxBroker + twin
}

func TestARunWhoseBrokerIsGoneGoesOnFromItsCheckpointOrFails(t *testing.T) {
	for name, checkpoints := range map[string]bool{"with checkpoints": true, "without": false} {
		t.Run(name, func(t *testing.T) {
			p := startProcesses(newUser(t), "cluster: {abandon_after: 10s}\n", mesh.SandboxBroker)
			c := p.dial(meshtest.Token)
			mustRegister(t, c, `name: w
sandbox: {checkpoints: %v}
steps:
  - {id: first, run: echo kept > file}
  - {id: gate, approval: {message: Go}}
  - {id: second, run: cat file || echo missing}
output: ${{ steps.second.stdout }}`, checkpoints)
			run, err := c.Start(t.Context(), "w", client.StartOptions{})
			require.NoError(t, err)
			gate := awaitEvent(t, c, run.GetId(), "approval.requested").GetApprovalRequested()
			p.kill(p.broker(awaitEvent(t, c, run.GetId(), "sandbox.placed").GetSandboxPlaced().GetBroker()))
			require.NoError(t, c.Approve(t.Context(), run.GetId(), gate.GetId(), client.DecisionOptions{}))

			run, err = c.Wait(t.Context(), run.GetId())
			require.NoError(t, err)
			if checkpoints {
				assert.Equal(t, `"kept\n"`, run.GetOutput().GetText(), "%v", run.GetError())
				return
			}
			assert.Equal(t, "engine", run.GetError().GetKind())
			assert.Contains(t, run.GetError().GetMessage(), "files")
		})
	}
}

func TestACallForADirectSandboxReachesItsBroker(t *testing.T) {
	p := startProcesses(newUser(t), "", mesh.SandboxBroker)
	c, ctx := p.dial(meshtest.Token), t.Context()
	held := map[string]client.DirectSandbox{}
	for tries := 0; len(held) < 2; tries++ {
		require.Less(t, tries, 100, "one broker got every sandbox")
		sandbox, err := c.CreateSandbox(ctx, &sandboxv1.CreateSandboxRequest{})
		if status.Code(err) == codes.Unavailable {
			continue
		}
		require.NoError(t, err)
		held[p.broker(replica.HolderOf(sandbox.ID))] = sandbox
	}
	for name, sandbox := range held {
		require.NoError(t, sandbox.WriteFile(ctx, "name", strings.NewReader(name)))
		for range 10 {
			exit, err := sandbox.Run(ctx, client.Command{Script: "cat name"})
			require.NoError(t, err)
			assert.Equal(t, name, string(exit.Stdout))
		}
	}

	_, err := c.KillSandboxes(ctx, client.SandboxFilter{All: true})
	require.NoError(t, err)
	for range 10 {
		providers, err := c.SandboxProviders(ctx)
		require.NoError(t, err)
		for _, provider := range providers {
			assert.Zero(t, provider.GetRunning(), "whichever broker took the kill, neither has one left")
		}
	}

	orphan, err := c.CreateSandbox(ctx, &sandboxv1.CreateSandboxRequest{})
	require.NoError(t, err)
	p.kill(p.broker(replica.HolderOf(orphan.ID)))
	assert.EventuallyWithT(t, func(t *assert.CollectT) {
		_, err = orphan.Run(ctx, client.Command{Script: "true"})
		assert.ErrorContains(t, err, "if that is gone for good, kill the sandbox")
	}, time.Minute, time.Millisecond)
	assert.NoError(t, orphan.Kill(ctx))
}
