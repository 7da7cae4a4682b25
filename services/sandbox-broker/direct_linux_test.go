package sandboxbroker

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	secretv1 "github.com/runmesh/runmesh/gen/go/runmesh/secret/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/node"
)

func (b *broker) runDirect(id string, command *sandboxv1.Command) (*sandboxv1.RunProcessResponse, error) {
	return sandboxv1.NewProcessServiceClient(b.conn).RunProcess(meshtest.AsOperator(b.t.Context()), &sandboxv1.RunProcessRequest{Id: id, Command: command})
}

func TestASecretCostsNeitherTheEndOfTheOutputNorTheFiles(t *testing.T) {
	b := newBroker(t, withLocal)
	ctx, secrets := meshtest.AsOperator(t.Context()), secretv1.NewSecretServiceClient(b.conn)
	_, err := secrets.PutSecret(ctx, &secretv1.PutSecretRequest{Name: "A", Value: "tok_9f3a71c2d4e6", AllowEnv: true})
	require.NoError(t, err)
	id, err := b.create(&sandboxv1.CreateSandboxRequest{Secrets: []string{"A"}})
	require.NoError(t, err)

	reply, err := b.runDirect(id, &sandboxv1.Command{
		Script: `touch kept; printf 'progress: 42'; printf 'is %.9s' "$A" >&2; sleep 600`, Timeout: durationpb.New(time.Second),
	})
	require.NoError(t, err)
	assert.Equal(t, []string{"timeout", "progress: 42", "is "}, []string{reply.GetExit().GetError().GetCode(), string(reply.GetStdout()), string(reply.GetStderr())})

	_, err = secrets.DeleteSecret(ctx, &secretv1.DeleteSecretRequest{Name: "A"})
	require.NoError(t, err)
	listed, err := sandboxv1.NewSandboxFileServiceClient(b.conn).ListSandboxFiles(ctx, &sandboxv1.ListSandboxFilesRequest{Id: id})
	require.NoError(t, err)
	assert.Len(t, listed.GetEntries(), 1)
	_, err = b.runDirect(id, &sandboxv1.Command{Script: "true"})
	assert.ErrorContains(t, err, "there is no secret")
}

func TestADirectSandboxCountsTowardsItsQuotaAfterARestart(t *testing.T) {
	b := newBroker(t, withLocal, func(n *node.Node) { n.Config.Sandboxes.Quotas = map[string]int{config.LocalDriver: 1} })
	id, err := b.create(&sandboxv1.CreateSandboxRequest{})
	require.NoError(t, err)
	b.stop()
	b.start()
	_, err = b.create(&sandboxv1.CreateSandboxRequest{})
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))

	b.sh("sleep 600 &")
	_, err = b.runDirect(id, &sandboxv1.Command{Script: "true"})
	assert.Equal(t, codes.ResourceExhausted, status.Code(err))
	b.closeSandbox()
	_, err = b.runDirect(id, &sandboxv1.Command{Script: "true"})
	assert.NoError(t, err)
}
