package sandboxbroker

import (
	"bytes"
	"context"
	"crypto/rand"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/node"
)

func TestFilesComeBackAsTheyWent(t *testing.T) {
	large := make([]byte, 2*units.MiB)
	_, _ = rand.Read(large)
	b := newBroker(t, func(n *node.Node) { n.Config.Limits.File = 2 * units.MiB })
	for _, test := range []struct {
		name, given, mimeType string
		content               []byte
	}{
		{"empty.csv", "", "text/csv", nil},
		{"日本語 *.>", "", "text/plain", []byte("words")},
		{"picture", "", "image/png", []byte("\x89PNG\r\n\x1a\n")},
		{"at the limit", "application/x-mine; v=2", "application/x-mine; v=2", large},
	} {
		file, err := b.upload(test.name, test.given, test.content)
		require.NoError(t, err)
		assert.Equal(t, []any{test.name, test.mimeType, int64(len(test.content))}, []any{file.GetName(), file.GetMimeType(), file.GetSize()})

		described, err := filev1.NewFileServiceClient(b.conn).GetFile(meshtest.AsOperator(t.Context()), &filev1.GetFileRequest{Id: file.GetId()})
		require.NoError(t, err)
		assert.True(t, proto.Equal(file, described.GetFile()))
		downloaded, content, err := b.download(file.GetId())
		require.NoError(t, err)
		assert.True(t, proto.Equal(file, downloaded))
		assert.True(t, bytes.Equal(test.content, content), test.name)
	}
	for _, id := range []string{"nosuch", ">", "../a"} {
		_, _, err := b.download(id)
		assert.Equal(t, codes.NotFound, status.Code(err))
	}
}

func TestARefusedUploadLeavesNothing(t *testing.T) {
	b := newBroker(t, func(n *node.Node) { n.Config.Limits.File = units.MiB })
	for _, name := range []string{"", ".", "..", "../a", "/etc/a", `a\b`, "a\n", "a\x00", strings.Repeat("a", 256)} {
		_, err := b.upload(name, "", []byte("x"))
		assert.Equal(t, codes.InvalidArgument, status.Code(err), "%q", name)
	}
	_, err := b.upload("a", "text/html\r\nSet-Cookie: a", nil)
	assert.ErrorContains(t, err, "not a media type")
	_, err = b.upload("big", "", make([]byte, units.MiB+1))
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
	assert.ErrorContains(t, err, "1 MiB (limits.file)")
	assert.Zero(t, b.storedMessages())
}

func TestAnUploadThatFillsTheDiskLeavesNothing(t *testing.T) {
	var checks atomic.Int32
	b := newBroker(t, func(n *node.Node) {
		n.CheckRoom = func() error {
			if checks.Add(1) > 2 {
				return status.Error(codes.ResourceExhausted, "the disk is full")
			}
			return nil
		}
	})
	for _, size := range []units.Size{3 * units.MiB, 0} {
		_, err := b.upload("a", "", make([]byte, size))
		assert.Equal(t, codes.ResourceExhausted, status.Code(err))
		assert.Zero(t, b.storedMessages())
	}
}

func TestAnAbandonedUploadLeavesNothing(t *testing.T) {
	b := newBroker(t)
	ctx, cancel := context.WithCancel(meshtest.AsOperator(t.Context()))
	defer cancel()
	stream, err := filev1.NewFileServiceClient(b.conn).UploadFile(ctx)
	require.NoError(t, err)
	require.NoError(t, stream.Send(&filev1.UploadFileRequest{Name: "a", Data: make([]byte, units.MiB)}))
	require.Eventually(t, func() bool { return b.storedMessages() > 0 }, time.Minute, time.Millisecond)
	cancel()
	require.Eventually(t, func() bool { return b.storedMessages() == 0 }, time.Minute, time.Millisecond)
}

func TestACommandsFilesWaitForNATS(t *testing.T) {
	for name, attached := range map[string]bool{"an output": false, "an attachment": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := &outage{t: t}
			b := newBroker(t, store.connect, func(n *node.Node) {
				n.Config.Sandboxes.Default, n.Config.Sandboxes.AllowLocal = config.LocalDriver, true
			})
			script := "echo once"
			if attached {
				file, err := b.upload("in", "", []byte("once\n"))
				require.NoError(t, err)
				b.sandbox.Attachments, script = []*corev1.File{file}, `cat "$RUNMESH_FILES/in"`
			}

			store.server.Close()
			end := b.held(b.request(script+` >> marks; cp marks "$RUNMESH_OUTPUT"`), "waits for the file store")
			store.restart(b.node)

			reply, err := end()
			require.NoError(t, err)
			require.Len(t, reply.GetExit().GetAttachments(), 1, "%v", reply)
			_, content, err := b.download(reply.GetExit().GetAttachments()[0].GetId())
			require.NoError(t, err)
			assert.Equal(t, "once\n", string(content))
		})
	}
}

func TestOnlyItsTenantDeletesAFile(t *testing.T) {
	b := newBroker(t)
	file, err := b.upload("a.txt", "", []byte("kept"))
	require.NoError(t, err)
	remove := func(tenant string, ids ...string) {
		_, err := brokerv1.NewCustodyServiceClient(b.conn).DeleteFiles(b.AsService(t.Context()), &brokerv1.DeleteFilesRequest{Tenant: tenant, Ids: ids})
		require.NoError(t, err)
	}
	remove("other", file.GetId())
	remove(auth.DefaultTenant, "*", ">", "", "none")
	_, content, err := b.download(file.GetId())
	require.NoError(t, err)
	assert.Equal(t, "kept", string(content))

	remove(auth.DefaultTenant, file.GetId(), file.GetId())
	assert.Zero(t, b.storedMessages())
}
