package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/otlptest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

func TestServicesOnTheirOwnServeMetricsAndTraceWaits(t *testing.T) {
	u := newUser(t)
	u.withoutOTel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	receiver := otlptest.New(t)
	u.write("runmesh.yaml", "telemetry: {traces: {endpoint: "+receiver.HTTP+"}}\n")
	u.useNATS(meshtest.New(t))
	p := &processes{u: u, addresses: map[string]string{}, http: reserve(t), running: map[string]*background{}}
	ports := map[string]string{}
	for _, service := range mesh.Services {
		p.addresses[service], ports[service] = reserve(t), reserve(t)
	}
	for _, service := range mesh.Services {
		u.env = append(u.env, "RUNMESH_METRICS_ADDR="+ports[service])
		p.start(service)
	}
	c := p.dial(meshtest.Token)
	mustRegister(t, c, "name: waits\nsteps: [{id: a, set: 1}, {id: paid, wait: {event: paid}}]")
	run, err := c.Start(ctx, "waits", client.StartOptions{})
	require.NoError(t, err)
	id := run.GetId()
	receiver.Await(id, "step a")
	_, err = c.Pause(ctx, id)
	require.NoError(t, err)
	_, err = c.Resume(ctx, id)
	require.NoError(t, err)
	_, err = c.Signal(ctx, id, "paid", client.SignalOptions{})
	require.NoError(t, err)
	assert.Equal(t, `invoke_workflow waits @scheduler
  step a @scheduler
  step paid @scheduler
    wait event @scheduler
  wait pause @scheduler
`, outline(t, receiver, receiver.Await(id, "invoke_workflow waits").Trace))

	for service, address := range ports {
		_, page := scrape(t, address, "")
		problems, err := promlint.New(strings.NewReader(page)).Lint()
		require.NoError(t, err)
		assert.Empty(t, problems, service)
		assert.Contains(t, page, "go_goroutines")
		assert.Equal(t, service == mesh.Scheduler, strings.Contains(page, "runmesh_runs_ended_total{"), service)
		assert.Equal(t, service == mesh.EventFanout, strings.Contains(page, "runmesh_trace_backlog_commits{"), service)
	}
}
