package api

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/local"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
)

type comparison = brokerv1.CompareCheckpointsRequest

type custodyRig struct {
	*Custody
	*drivertest.Box
}

func newCustody(t *testing.T, provider string) custodyRig {
	store, plain, isolated := drivertest.NewShelf(t).Store, local.New(t.TempDir()), native.New(t.TempDir(), slog.Default())
	plain.Checkpoints, isolated.Checkpoints = store, store
	drivers := map[string]driver.Driver{"local": plain, "native": isolated}
	return custodyRig{&Custody{Checkpoints: store, Drivers: drivers}, drivertest.Start(t, drivers[provider])}
}

func (r custodyRig) after(script string) string {
	r.Sh(script)
	return r.Save().State
}

func (r custodyRig) hold(ids ...string) error {
	_, err := r.HoldCheckpoints(r.T.Context(), &brokerv1.HoldCheckpointsRequest{Tenant: "acme", RunId: "fork", Ids: ids})
	return err
}

func (r custodyRig) compare(request *comparison) *brokerv1.CompareCheckpointsResponse {
	request.Tenant = "acme"
	reply, err := r.CompareCheckpoints(r.T.Context(), request)
	require.NoError(r.T, err)
	return reply
}

// list gives each change as "before>after".
func (r custodyRig) list(request *comparison) (changes []string) {
	for _, change := range r.compare(request).GetChanges() {
		changes = append(changes, change.GetBefore().GetPath()+">"+change.GetAfter().GetPath())
	}
	return changes
}

func (r custodyRig) refuses(id, why string) {
	_, compared := r.CompareCheckpoints(r.T.Context(), &comparison{Tenant: "acme", After: id})
	for _, err := range []error{compared, r.hold(id)} {
		assert.Equal(r.T, codes.FailedPrecondition, status.Code(err))
		assert.ErrorContains(r.T, err, why)
	}
}

func TestCheckpointsLastUntilTheForkLetsGo(t *testing.T) {
	r := newCustody(t, "local")
	first, second := r.after("echo one > notes"), r.after("echo two > notes")
	require.NoError(t, r.hold(first, second, second))
	require.NoError(t, r.hold(first, second))
	require.NoError(t, r.Checkpoints.Release(t.Context(), "acme", r.ID.Owner()))
	changes := r.compare(&comparison{Before: first, After: second, Patches: true}).GetChanges()
	require.Len(t, changes, 1)
	assert.Equal(t, "--- a/workspace/notes\n+++ b/workspace/notes\n@@ -1 +1 @@\n-one\n+two\n", changes[0].GetPatch())

	r.refuses(fmt.Sprintf("%s%064d", first[:len(first)-64], 0), "damaged")
	r.refuses("sha256:abc", "another provider")
	require.NoError(t, r.Checkpoints.Release(t.Context(), "acme", "fork"))
	r.refuses(first, "has been deleted")
	_, err := r.Checkpoints.Load(t.Context(), "acme", second)
	assert.ErrorIs(t, err, checkpoint.ErrNotFound)
}

func TestCheckpointsOfNativeHaveTheSandboxsPaths(t *testing.T) {
	drivertest.NeedNative(t)
	r := newCustody(t, "native")
	first := r.after("echo text > file; touch gone mode time; ln -s a link; mkdir /var/tmp/old")
	second := r.after(`ln file hard; rm gone; chmod 700 mode; touch -d 2001-01-01 time; ln -sf b link
		rm -r /var; mkdir /var; touch /var/new; rmdir /home/sandbox; echo tool > /usr/local/bin/tool`)
	between := func(path string) []string { return r.list(&comparison{Before: first, After: second, Path: path}) }
	assert.Equal(t, []string{
		"/workspace/gone>", ">/workspace/hard", "/workspace/link>/workspace/link", "/workspace/mode>/workspace/mode",
	}, between("/workspace"))
	assert.Equal(t, []string{">/usr/local/bin", ">/usr/local/bin/tool"}, between("/usr/local"))
	assert.Equal(t, []string{">/var/new", "/var/tmp>", "/var/tmp/old>"}, between("/var"))
	assert.Empty(t, between("/home"))
	assert.Empty(t, between("/workspace/har"))
	hard := r.compare(&comparison{After: second, Path: "/workspace/hard", Patches: true}).GetChanges()
	require.Len(t, hard, 1)
	assert.Equal(t, "--- /dev/null\n+++ b/workspace/hard\n@@ -0,0 +1 @@\n+text\n", hard[0].GetPatch())
}

func TestCheckpointsAreComparedInPages(t *testing.T) {
	r := newCustody(t, "local")
	const fill = "for name in a b; do seq %d 9999999 | head -c 1048576 > $name; done;"
	first := r.after(fmt.Sprintf(fill, 1))
	second := r.after(fmt.Sprintf(fill, 5000000) + `printf 'a\0' > nul; printf '\377' > raw; yes | head -c 1048577 > wide`)
	request := &comparison{Before: first, After: second, Offset: 2, Count: 2}
	assert.Equal(t, []string{">/workspace/nul", ">/workspace/raw"}, r.list(request))
	assert.True(t, r.compare(request).GetMore())
	assert.Empty(t, r.list(&comparison{After: second, Offset: 99}))

	page := r.compare(&comparison{Before: first, After: second, Patches: true})
	require.Len(t, page.GetChanges(), 1)
	assert.True(t, page.GetMore())
	page = r.compare(&comparison{Before: first, After: second, Patches: true, Offset: 1})
	require.Len(t, page.GetChanges(), 4)
	assert.False(t, page.GetMore())
	for i, change := range page.GetChanges() {
		assert.Equal(t, i == 0, strings.HasPrefix(change.GetPatch(), "--- "), change.GetAfter().GetPath())
	}
}
