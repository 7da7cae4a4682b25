package image

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/image/imagetest"
)

var run = driver.ID{Tenant: "acme", Name: "run"}

type fixture struct {
	*Cache
	t        *testing.T
	registry *imagetest.Registry
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Cache: &Cache{Dir: t.TempDir(), Config: config.Default(), Life: t.Context()}, t: t}
	f.registry = imagetest.Serve(t, f.Config)
	f.guard()
	return f
}

func (f *fixture) guard() {
	var err error
	f.Egress, err = egress.New(f.Config)
	require.NoError(f.t, err)
}

func (f *fixture) hold(name string) *Image {
	f.t.Helper()
	held, err := f.Hold(f.t.Context(), run, name)
	require.NoError(f.t, err)
	return held
}

func (f *fixture) refuses(name, cause string) {
	f.t.Helper()
	_, err := f.Hold(f.t.Context(), run, name)
	assert.ErrorAs(f.t, err, new(driver.UnsupportedError))
	assert.ErrorContains(f.t, err, cause)
}

func version(t *testing.T, text string) v1.Image {
	return imagetest.New(t, []string{"VERSION=" + text}, []imagetest.Entry{imagetest.File("version", text)})
}

func platforms(t *testing.T) v1.ImageIndex {
	return mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: version(t, "theirs"), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "s390x"}}},
		mutate.IndexAddendum{Add: version(t, "ours"), Descriptor: v1.Descriptor{Platform: &platform}})
}

func TestATagIsPinnedAndAPinnedImageNeedsNoRegistry(t *testing.T) {
	f := newFixture(t)
	first := f.hold(f.registry.Push(t, "tools:v1", version(t, "1")))
	assert.Regexp(t, `/tools@sha256:[0-9a-f]{64}$`, first.Name)
	assert.Equal(t, map[string]string{"VERSION": "1"}, first.Env)
	assert.Equal(t, "version=ours", listing(t, f.hold(f.registry.Push(t, "tools:v1", platforms(t))).Root))

	f.registry.Close()
	assert.Equal(t, first, f.hold(first.Name))
	held, err := f.Held(t.Context(), run)
	require.NoError(t, err)
	assert.Equal(t, first, held)
}

func TestManyUsersShareOneFetchThatOutlastsTheFirst(t *testing.T) {
	f := newFixture(t)
	name := f.registry.Push(t, "tools", version(t, "1"))
	impatient, giveUp := context.WithCancel(t.Context())
	var blobs atomic.Int32
	left := make(chan struct{})
	f.registry.Intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "/blobs/") {
			blobs.Add(1)
			giveUp()
			<-left
		}
		return false
	}
	_, err := f.Hold(impatient, run, name)
	assert.ErrorIs(t, err, context.Canceled)
	var users sync.WaitGroup
	for i := range 8 {
		users.Go(func() {
			_, err := f.Hold(t.Context(), driver.ID{Tenant: "acme", Name: fmt.Sprint(i)}, name)
			assert.NoError(t, err)
		})
	}
	close(left)
	users.Wait()
	assert.EqualValues(t, 2, blobs.Load(), "one config and one layer")
}

func TestAnImageGoesWhenItHasLongHadNoHolder(t *testing.T) {
	f := newFixture(t)
	held := f.hold(f.registry.Push(t, "tools", version(t, "1")))
	soon := time.Now().Add(time.Minute)
	require.NoError(t, f.Sweep(soon))
	assert.DirExists(t, held.Root, "it is held")
	require.NoError(t, os.Chtimes(filepath.Dir(held.Root), time.Time{}, time.Unix(1, 0)))
	require.NoError(t, f.Release(run))
	require.NoError(t, f.Sweep(time.Now().Add(-time.Minute)))
	assert.DirExists(t, held.Root, "it was held just now")
	require.NoError(t, f.Sweep(soon))
	assert.Equal(t, "holders/ partial/ unpacked/", listing(t, f.Dir))

	require.NoError(t, os.RemoveAll(filepath.Dir(f.hold(held.Name).Root)))
	again, err := f.Held(t.Context(), run)
	require.NoError(t, err)
	assert.Equal(t, "version=1", listing(t, again.Root), "one that was deleted by hand is fetched again")
}

func TestABadNameIsTheAuthorsError(t *testing.T) {
	f := newFixture(t)
	f.refuses("Not An Image", "expected a name like")
	f.refuses(f.registry.Host+"/missing:v1", "answered 404")
	f.refuses(f.registry.Host+"/missing@sha256:"+strings.Repeat("0", 64), "answered 404")
	f.refuses("archive:"+imagetest.Save(t, version(t, "1")), "has no such name")
	f.refuses("archive:tools@sha256:../..", "not a digest")
	foreign, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: "s390x"})
	require.NoError(t, err)
	f.refuses(f.archive(foreign), "it is for linux/s390x")
	f.refuses(f.archive(imagetest.New(t, []string{"A=\x00"})), "its ENV")

	name := f.registry.Push(t, "tools", version(t, "1"))
	f.Config.Sandboxes.Native.ImageSize = 10
	f.refuses(name, "image_size")
	f.Config.Sandboxes.Native.Registries = nil
	f.refuses(name, "plain_http: true")
	f.Config.Egress.AllowPrivate = nil
	f.guard()
	f.refuses(name, "egress.allow_private")
}

func TestARegistryThatFailsIsNotTheAuthorsError(t *testing.T) {
	f := newFixture(t)
	name := f.registry.Push(t, "tools", version(t, "1"))
	for _, fail := range []func(http.ResponseWriter){
		func(w http.ResponseWriter) { w.WriteHeader(http.StatusInsufficientStorage) },
		func(w http.ResponseWriter) {
			_, _ = w.Write([]byte{0})
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		},
	} {
		f.registry.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
			blob := strings.Contains(r.URL.Path, "/blobs/")
			if blob {
				fail(w)
			}
			return blob
		}
		_, err := f.Hold(t.Context(), run, name)
		require.Error(t, err)
		assert.NotErrorAs(t, err, new(driver.UnsupportedError))
	}
}

func TestALoginGoesOverTLSAndIntoNoError(t *testing.T) {
	f := newFixture(t)
	f.registry.Push(t, "tools", version(t, "1"))
	f.registry.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
		if user, password, _ := r.BasicAuth(); user == "robot" && password == "right-password" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="tests"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	}
	secure := httptest.NewTLSServer(f.registry.Config.Handler)
	defer secure.Close()
	host := secure.Listener.Addr().String()
	f.refuses(host+"/tools", "certificate")
	f.Config.Egress.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(f.Config.Egress.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	f.guard()
	f.refuses(host+"/tools", "answered 401")

	f.Config.Sandboxes.Native.Registries[host] = config.Registry{Username: "robot", PasswordEnv: "TEST_REGISTRY_PASSWORD"}
	f.refuses(host+"/tools", "set TEST_REGISTRY_PASSWORD")
	t.Setenv("TEST_REGISTRY_PASSWORD", "wrong-password")
	_, err := f.Hold(t.Context(), run, host+"/tools")
	require.ErrorContains(t, err, "answered 401")
	assert.NotContains(t, err.Error(), "wrong-password")
	t.Setenv("TEST_REGISTRY_PASSWORD", "right-password")

	f.Config.Sandboxes.Native.Registries[host] = config.Registry{Username: "robot", PasswordEnv: "TEST_REGISTRY_PASSWORD", Tenants: []string{run.Tenant}}
	private := f.hold(host + "/tools")
	for _, name := range []string{host + "/tools", private.Name} {
		_, err = f.Hold(t.Context(), driver.ID{Tenant: "outsider", Name: run.Name}, name)
		assert.ErrorContains(t, err, "answered 401", "another tenant has neither the login nor what it has cached")
	}

	f.Config.Sandboxes.Native.Registries[host] = config.Registry{Username: "robot", PasswordEnv: "TEST_REGISTRY_PASSWORD"}
	assert.Equal(t, "version=1", listing(t, f.hold(host+"/tools").Root))
}

func TestArchives(t *testing.T) {
	f := newFixture(t)
	first := f.hold(f.archive(version(t, "1")))
	assert.Regexp(t, `^archive:tools@sha256:`, first.Name)
	assert.Equal(t, "version=2", listing(t, f.hold(f.archive(version(t, "2"))).Root))
	require.NoError(t, f.Sweep(time.Now().Add(time.Minute)))
	f.refuses(first.Name, "now holds another image")

	holding := func(data []byte) string {
		require.NoError(t, os.WriteFile(f.Config.Sandboxes.Native.Archives["tools"], data, 0o600))
		return "archive:tools"
	}
	dir, packed := t.TempDir(), new(bytes.Buffer)
	_, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: platforms(t)}))
	require.NoError(t, err)
	writer := tar.NewWriter(packed)
	require.NoError(t, writer.AddFS(os.DirFS(dir)))
	require.NoError(t, writer.Close())
	assert.Equal(t, "version=ours", listing(t, f.hold(holding(packed.Bytes())).Root))

	f.refuses(holding([]byte("text")), "not a whole, uncompressed tar")
	f.refuses(holding(imagetest.Tar(t, imagetest.File("bin/sh", ""))), "neither manifest.json nor index.json")
	f.refuses(holding(imagetest.Tar(t, imagetest.File("manifest.json", "[{}, {}]"))), "has 2 images")
	f.refuses(holding(imagetest.Tar(t,
		imagetest.File("manifest.json", `[{"Config": "config", "Layers": ["layer"]}]`),
		imagetest.File("config", `{"rootfs": {"diff_ids": ["sha256:`+strings.Repeat("0", 64)+`"]}}`),
		imagetest.Link("layer", "twin"), imagetest.File("twin", string(imagetest.Tar(t, imagetest.File("a", "swapped")))),
	)), "does not have the digest")
}

func TestAnUploadedArchiveIsItsTenantsAlone(t *testing.T) {
	f := newFixture(t)
	var err error
	f.Files, err = files.Open(t.Context(), meshtest.New(t).JetStream, units.GiB)
	require.NoError(t, err)
	saved, err := os.ReadFile(imagetest.Save(t, version(t, "1")))
	require.NoError(t, err)
	file, err := f.Files.Put(t.Context(), run.Tenant, "image.tar", "", bytes.NewReader(saved))
	require.NoError(t, err)
	held := f.hold("file:" + file.GetId())
	assert.Equal(t, "version=1", listing(t, held.Root))
	_, err = f.Hold(t.Context(), driver.ID{Tenant: "other", Name: "run"}, held.Name)
	assert.ErrorAs(t, err, new(driver.UnsupportedError))
}
