package native_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/image/imagetest"
)

func open(t testing.TB, dir string, options native.Options) native.Driver {
	var err error
	options.Egress, err = egress.New(options.Config)
	require.NoError(t, err)
	d := native.Open(filepath.Join(dir, "a,b:c d"), slog.Default(), options)
	t.Cleanup(d.Close)
	return d
}

func TestAnImageIsTheRootAndStaysSo(t *testing.T) {
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.NeedNative(t)
		options, dir := native.Options{Config: config.Default(), Checkpoints: drivertest.NewShelf(t).Store}, t.TempDir()
		registry := imagetest.Serve(t, options.Config)
		name := registry.Push(t, "tools:v1", imagetest.New(t, []string{"PATH=/opt/bin:/bin", "A=image", "B=image", "RUNMESH_FILES=/"}, imagetest.Shell(t), []imagetest.Entry{
			imagetest.File("opt/bin/tool", "#!/bin/sh\necho tool\n"), imagetest.File("opt/old", ""),
			imagetest.File("etc/passwd", "root:x:0:0::/root:/bin/sh\n"), imagetest.File("etc/resolv.conf", "nameserver builder\n"),
		}))
		box := drivertest.StartWith(t, open(t, dir, options), driver.Spec{Image: name})
		assert.Equal(t, "tool\nimage step /mnt/files\n", box.Run(driver.Command{Script: "tool; echo $A $B $RUNMESH_FILES", Env: map[string]string{"B": "step"}}).Stdout)
		assert.Equal(t, "sandbox:x:1000:1000::/home/sandbox:/bin/sh\nroot:x:0:0::/root:/bin/sh\nnameserver 127.0.0.53\n", box.Sh("cat /etc/passwd /etc/resolv.conf"))
		box.Sh("test ! -e /usr/bin; rm /opt/old; echo 'echo edited' >> /opt/bin/tool; echo 1 > /etc/new; echo 2 > /new")
		assert.Equal(t, "tool\n", drivertest.StartWith(t, box.Driver, box.Spec).Sh("tool"), "another sandbox has the image as it was")
		listed, err := box.Driver.List(t.Context())
		require.NoError(t, err)
		assert.Len(t, listed, 2)

		const check, want = "test ! -e /opt/old; tool; cat /etc/new /new", "tool\nedited\n1\n2\n"
		saved := box.Save()
		registry.Push(t, "tools:v1", imagetest.New(t, nil))
		elsewhere := drivertest.StartWith(t, open(t, t.TempDir(), options), driver.Spec{Image: saved.Image, From: saved.State})
		assert.Equal(t, want, elsewhere.Sh(check))

		registry.Close()
		box.Driver, box.Spec = open(t, dir, options), driver.Spec{}
		box.Restart()
		assert.Equal(t, want, box.Sh(check))
		assert.Equal(t, saved.Image, box.Save().Image)
	})
}

func TestAnImagesLinksRedirectNothing(t *testing.T) {
	drivertest.AsEachUser(t, func(t *testing.T) {
		drivertest.NeedNative(t)
		outside, err := os.MkdirTemp("", "outside") //nolint:usetesting // The sandbox's user could not walk to a t.TempDir.
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, os.RemoveAll(outside)) })
		require.NoError(t, os.Chmod(outside, 0o777))
		require.NoError(t, os.WriteFile(outside+"/passwd", []byte("the host's"), 0o644))
		links := []imagetest.Entry{imagetest.File("usr/bin/env", "#!/proc/self/exe\n"), imagetest.File("bin/foreign", "\x7fELF")}
		for _, name := range []string{"etc", "proc", "mnt", "dev", "tmp", "run", "var", "home", "workspace"} {
			links = append(links, imagetest.Link(name, outside))
		}
		options := native.Options{Config: config.Default(), Checkpoints: drivertest.NewShelf(t).Store}
		options.Config.Sandboxes.Native.Archives = map[string]string{"links": imagetest.Save(t, imagetest.New(t, nil, imagetest.Shell(t), links))}
		box := drivertest.StartWith(t, open(t, t.TempDir(), options), driver.Spec{Image: "archive:links"})

		require.NoError(t, box.WriteFile(t.Context(), "/run/runmesh/ca.pem", strings.NewReader("roots\n")))
		assert.Equal(t, "sandbox:x:1000:1000::/home/sandbox:/bin/sh\nroots\n", box.Sh("echo > /tmp/a > ~/b > c > $RUNMESH_OUTPUT/d; cat /etc/passwd /run/runmesh/ca.pem"))
		box.Sh("test -e /proc/1; test ! -w /mnt/.launcher; ! rm -f /mnt/.launcher")
		foreign := box.Try(t.Context(), driver.Command{Interpreter: []string{"foreign"}})
		assert.Equal(t, 126, foreign.Code)
		assert.Equal(t, "the interpreter cannot be executed: it is not a program for this CPU, or its loader is missing\n", foreign.Stderr)

		box.Sh("rm -r /etc; ln -s " + outside + " /etc")
		box.Restart()
		box.Sh("test ! -e /etc/passwd")
		id := driver.ID{Tenant: "acme", Name: "imageless"}
		_, err = box.Driver.Create(t.Context(), id, driver.Spec{From: box.Save().State})
		assert.ErrorContains(t, err, "/etc is not a folder")
		require.NoError(t, box.Driver.Destroy(t.Context(), id))

		left, err := filepath.Glob(outside + "/*")
		require.NoError(t, err)
		assert.Equal(t, []string{outside + "/passwd"}, left)
	})
}
