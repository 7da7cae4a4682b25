//go:build linux

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"

	"github.com/runmesh/runmesh/bench/internal/rig"
)

// server is a gateway in a process and a folder of its own.
type server struct {
	route
	*rig.Process
}

// startRunmesh starts `runmesh dev` with its defaults, but for the provider and the further config.
func startRunmesh(ctx context.Context, name, program string, p *provider, config string) (*server, error) {
	config += fmt.Sprintf("\nmodels: {providers: {standin: {kind: openai, base_url: %s/v1}}}\n", p.URL)
	mesh, err := rig.StartMesh(ctx, config, program)
	if err != nil {
		return nil, err
	}
	return guarded(ctx, &server{route{name, mesh.URL, mesh.Token}, mesh.Process})
}

const litellmConfig = `
model_list:
  - model_name: standin/instant
    litellm_params: {model: openai/instant, api_base: %s/v1, api_key: none}
general_settings: {master_key: os.environ/LITELLM_MASTER_KEY, disable_spend_logs: true}
`

// startLiteLLM starts the proxy with the least work that still checks a key: no database, no
// callbacks, and no logs but errors.
func startLiteLLM(ctx context.Context, program string, p *provider) (*server, error) {
	address, key := rig.FreeAddress(), "sk-"+rand.Text()+rand.Text()
	host, port, _ := net.SplitHostPort(address)
	process := &rig.Process{
		Args:  []string{program, "--config", "config.yaml", "--host", host, "--port", port, "--num_workers", "1"},
		Files: map[string]string{"config.yaml": fmt.Sprintf(litellmConfig, p.URL)},
		Env: []string{
			"LITELLM_MASTER_KEY=" + key, "LITELLM_MODE=PRODUCTION", "LITELLM_LOG=ERROR",
			"LITELLM_TELEMETRY_DISABLED=true", "LITELLM_LOCAL_MODEL_COST_MAP=True",
		},
		Ready: rig.Answers("http://" + address + "/health/readiness"),
	}
	if err := process.Start(ctx); err != nil {
		return nil, err
	}
	return guarded(ctx, &server{route{"LiteLLM", "http://" + address, key}, process})
}

// guarded returns a server once it is seen to refuse a wrong key.
func guarded(ctx context.Context, s *server) (*server, error) {
	stranger := route{s.name, s.url, "sk-wrong"}
	if err := stranger.call(stranger.request(ctx, instant, false), func() {}); err == nil {
		s.Remove()
		return nil, fmt.Errorf("%s takes a wrong key", s.name)
	}
	return s, nil
}
