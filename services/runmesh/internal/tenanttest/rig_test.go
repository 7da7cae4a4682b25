// Package tenanttest tests keys, roles, run tokens and quotas against a whole mesh, which only this
// service can assemble.
package tenanttest

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

const (
	viewer    = keyv1.Role_ROLE_VIEWER
	developer = keyv1.Role_ROLE_DEVELOPER
	admin     = keyv1.Role_ROLE_ADMIN
	operator  = keyv1.Role_ROLE_OPERATOR
)

const script = `
talker: [{text: Hello.}, {text: Again.}]
holder: [{calls: [{tool: hold}]}, {text: Done.}]
`

// rig is a whole mesh.
type rig struct {
	t *testing.T
	mesh.Endpoints
	data string
	// conn sends no token of its own.
	conn *grpc.ClientConn
	root user

	dev  mesh.Dev
	stop func()
}

// newRig takes more lines for the config file.
func newRig(t *testing.T, more string) *rig {
	t.Parallel()
	dir := t.TempDir()
	text := "sandboxes: {default: local, allow_local: true}\nmodels: {providers: {fake: {kind: script, file: script.yaml}}}\ndrain_timeout: 200ms\n" + more
	require.NoError(t, os.WriteFile(filepath.Join(dir, "script.yaml"), []byte(script), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, config.DefaultFile), []byte(text), 0o600))
	settings, err := config.Load(filepath.Join(dir, config.DefaultFile))
	require.NoError(t, err)

	const freePort = "127.0.0.1:0"
	r := &rig{t: t, data: t.TempDir()}
	r.dev = mesh.Dev{DataDir: r.data, HTTP: freePort, GRPC: freePort, NATS: freePort, Config: settings, Log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	r.boot()
	return r
}

// restart keeps the data and the ports.
func (r *rig) restart() {
	r.stop()
	r.dev.HTTP, r.dev.GRPC = r.HTTP, r.GRPC
	r.boot()
}

func (r *rig) boot() {
	t, dev, ready := r.t, r.dev, make(chan mesh.Endpoints, 1)
	dev.Ready = func(endpoints mesh.Endpoints) { ready <- endpoints }
	r.stop = meshtest.Go(t, func(ctx context.Context) error {
		defer close(ready)
		return dev.Run(ctx)
	})
	var started bool
	r.Endpoints, started = <-ready
	require.True(t, started)
	conn, err := grpc.NewClient(r.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	r.conn, r.root = conn, r.as(r.Token)
}

// user is whoever has one token.
type user struct {
	*client.Client
	rig          *rig
	token, keyID string
}

func (r *rig) as(token string) user {
	c, err := client.Dial(r.GRPC, token)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = c.Close() })
	return user{Client: c, rig: r, token: token}
}

func (r *rig) user(tenant, name string, role keyv1.Role) user {
	return r.root.newKey(name, role, client.KeyOptions{Tenant: tenant})
}

func (u user) newKey(name string, role keyv1.Role, options client.KeyOptions) user {
	key, err := u.CreateKey(u.rig.t.Context(), name, role, options)
	require.NoError(u.rig.t, err)
	made := u.rig.as(key.GetToken())
	made.keyID = key.GetId()
	return made
}

func (u user) runToken(run string, rights ...keyv1.RunRight) user {
	reply, err := u.CreateRunToken(u.rig.t.Context(), run, client.RunTokenOptions{Rights: rights})
	require.NoError(u.rig.t, err)
	return u.rig.as(reply.GetToken())
}

func (u user) revoke(other user) {
	_, err := u.RevokeKey(u.rig.t.Context(), other.keyID)
	require.NoError(u.rig.t, err)
}

func (u user) register(source string) string {
	u.rig.t.Helper()
	workflow, err := u.Register(u.rig.t.Context(), source)
	require.NoError(u.rig.t, err)
	return workflow.GetName()
}

func (u user) start(source string, options client.StartOptions) string {
	u.rig.t.Helper()
	run, err := u.Start(u.rig.t.Context(), u.register(source), options)
	require.NoError(u.rig.t, err)
	return run.GetId()
}

// output waits for a run, which must complete.
func (u user) output(id string) string {
	u.rig.t.Helper()
	run, err := u.Wait(u.rig.t.Context(), id)
	require.NoError(u.rig.t, err)
	require.Nil(u.rig.t, run.GetError())
	return run.GetOutput().GetText()
}

func (u user) upload(name string) string {
	file, err := u.Upload(u.rig.t.Context(), name, strings.NewReader("the content of "+name))
	require.NoError(u.rig.t, err)
	return file.GetId()
}

// await returns a run's first events of a type.
func (u user) await(run, eventType string, count int) (events []*eventv1.Event) {
	u.rig.t.Helper()
	for e, err := range u.Watch(u.rig.t.Context(), run, client.WatchOptions{Types: []string{eventType}}) {
		require.NoError(u.rig.t, err)
		if events = append(events, e); len(events) == count {
			return events
		}
	}
	require.FailNow(u.rig.t, "the run ended", "with too few of %s: %s", eventType, u.output(run))
	return nil
}

// reply is an HTTP response whose body is read only when asked for.
type reply struct {
	code   int
	header http.Header
	body   io.ReadCloser
}

func (r reply) text() string {
	text, _ := io.ReadAll(r.body)
	return string(text)
}

// send makes a request like "GET /v1/runs". The headers are names and values.
func (r *rig) send(token, route, body string, headers ...string) reply {
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(r.t.Context(), method, "http://"+r.HTTP+path, strings.NewReader(body))
	require.NoError(r.t, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = response.Body.Close() })
	return reply{response.StatusCode, response.Header, response.Body}
}

func assertCode(t *testing.T, want codes.Code, err error, what string) {
	t.Helper()
	assert.Equal(t, want.String(), status.Code(err).String(), "%s: %v", what, err)
}

func errorOf[T any](_ T, err error) error { return err }
