package sandboxbroker

import (
	"os"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/image/imagetest"
)

func TestARunGetsAnImageFromARegistryAnArchiveOrAnUpload(t *testing.T) {
	drivertest.NeedNative(t)
	shell := imagetest.Shell(t)
	images := map[string]string{"archive": "archive:tools"}
	marked := func(source string) v1.Image {
		return imagetest.New(t, nil, shell, []imagetest.Entry{imagetest.File("source", source)})
	}
	b := newBroker(t, func(n *node.Node) {
		images["registry"] = imagetest.Serve(t, n.Config).Push(t, "tools:v1", marked("registry"))
		n.Config.Sandboxes.Native.Archives = map[string]string{"tools": imagetest.Save(t, marked("archive"))}
	})
	saved, err := os.ReadFile(imagetest.Save(t, marked("upload")))
	require.NoError(t, err)
	file, err := b.upload("image.tar", "", saved)
	require.NoError(t, err)
	images["upload"] = "file:" + file.GetId()

	for source, image := range images {
		b.sandbox = &brokerv1.Sandbox{Image: image}
		assert.Equal(t, source, b.sh("test ! -e /usr/bin; cat /source"))
		b.closeSandbox()
	}
	b.sandbox = &brokerv1.Sandbox{Image: "archive:tols"}
	b.fails(b.request("true"), "workflow failed", `did you mean "tools"`)
}

func TestRunningOutOfDiskIsNamedAndTheSandboxLivesOn(t *testing.T) {
	drivertest.NeedNative(t)
	b := newBroker(t)
	b.sandbox.Limits = &sandboxv1.Limits{Disk: 4 << 20}
	b.fails(b.request("echo kept > file; head -c 16M /dev/zero > large"), "workflow failed", "ran out of disk (sandbox.disk is 4 MiB)")
	assert.Equal(t, "kept\n", b.sh("rm large; cat file"))
}
