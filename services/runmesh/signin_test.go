package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSignInLinksAndAWatchFromTheCommandLine(t *testing.T) {
	u := newUser(t)
	u.write("echo.yaml", echoWorkflow)
	assert.Contains(t, u.runmesh(4, "console").stderr, "start `runmesh dev`")
	dev := u.start("dev", "--http", freePort, "--grpc", freePort, "--nats", freePort)
	for _, link := range []string{dev.await(`console +(http\S+)`), u.runmesh(0, "console").stdout} {
		base, ticket, _ := strings.Cut(strings.TrimSpace(link), "/console/#ticket=")
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, base+"/v1/tickets:redeem", strings.NewReader(`{"ticket": "`+ticket+`"}`))
		require.NoError(t, err)
		response, err := new(http.Transport).RoundTrip(request)
		require.NoError(t, err)
		assert.Equal(t, http.StatusOK, response.StatusCode)
		require.NoError(t, response.Body.Close())
	}
	assert.Regexp(t, `^https://mesh\.test/console/#ticket=rmt_\S+\n$`, u.runmesh(0, "console", "--url", "https://mesh.test/").stdout)

	watch := u.start("watch", "--workflow", "echo", "--types", "run.started")
	watch.await(`watching`)
	u.runmesh(0, "run", "echo.yaml")
	run := watch.await(`(run_\w+) +echo +run\.started`)
	watch.interrupt()
	cursor := watch.await(`--cursor (\w+)`)
	watch.end(130)
	u.runmesh(0, "run", "echo.yaml")
	watch = u.start("watch", "--types", "run.started", "--cursor", cursor, "--json")
	assert.NotEqual(t, run, watch.await(`^\{"runId":"(\w+)".*\}\n`))
	watch.interrupt()
	watch.end(130)
	dev.interrupt()
	dev.end(0)
}
