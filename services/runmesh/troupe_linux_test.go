package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/pkg/client"
)

// troupe is a server, and a stand-in for a provider whose models say the lines that they were given.
type troupe struct {
	client *client.Client

	mu sync.Mutex
	// lines and prompts are by model. A model's last line is said again and again.
	lines, prompts map[string][]string
	plays          int
}

func newTroupe(t *testing.T) *troupe {
	u, tr := newUser(t), &troupe{lines: map[string][]string{}, prompts: map[string][]string{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Model    string
			Messages []struct{ Content string }
		}
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&request))
		var prompt []string
		for _, message := range request.Messages {
			prompt = append(prompt, message.Content)
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, `data: {"choices":[{"delta":{"content":%s},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n",
			jsontext.Of(tr.answer(request.Model, strings.Join(prompt, "\n"))))
	}))
	t.Cleanup(server.Close)
	u.write("runmesh.yaml", fmt.Sprintf("models: {providers: {troupe: {kind: openai, base_url: %q}}}\n", server.URL))
	args, c := dev(u)
	u.start(args...).await("is ready")
	tr.client = c
	return tr
}

func (tr *troupe) answer(model, prompt string) string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.prompts[model] = append(tr.prompts[model], prompt)
	return tr.lines[model][min(len(tr.prompts[model]), len(tr.lines[model]))-1]
}

// part is a role and its lines. An agent whose first line is a JSON object has `output: json`.
type part struct {
	role  string
	lines []string
}

func says(role string, lines ...string) part { return part{role, lines} }

// play is a finished run, with the prompts that each role got.
type play struct {
	*runv1.Run
	t       *testing.T
	prompts map[string][]string
}

// play calls a pattern from a workflow whose agents have other names than their roles.
func (tr *troupe) play(t *testing.T, pattern, input string, parts ...part) play {
	tr.mu.Lock()
	tr.plays++
	model := func(role string) string { return fmt.Sprintf("%d-%s", tr.plays, role) }
	var agents, loans []string
	for _, p := range parts {
		tr.lines[model(p.role)] = p.lines
		output := "text"
		if strings.HasPrefix(p.lines[0], "{") {
			output = "json"
		}
		agents = append(agents, fmt.Sprintf("my-%s: {model: troupe/%s, description: Knows %[1]s., system: '${{ input.company }} %[1]s', output: %[3]s}",
			p.role, model(p.role), output))
		loans = append(loans, fmt.Sprintf("%s: my-%[1]s", p.role))
	}
	tr.mu.Unlock()
	mustRegister(t, tr.client, "name: caller\nagents: {%s}\nsteps: [{id: call, workflow: pattern-%s, with: %s, agents: {%s}}]\noutput: ${{ steps.call }}",
		strings.Join(agents, ", "), pattern, input, strings.Join(loans, ", "))
	run, err := tr.client.Start(t.Context(), "caller", client.StartOptions{Input: map[string]string{"company": "Acme"}})
	require.NoError(t, err)
	run, err = tr.client.Wait(t.Context(), run.GetId())
	require.NoError(t, err)

	tr.mu.Lock()
	defer tr.mu.Unlock()
	prompts := map[string][]string{}
	for _, p := range parts {
		prompts[p.role] = tr.prompts[model(p.role)]
	}
	return play{run, t, prompts}
}

// gives checks the members of the output that want has.
func (p play) gives(want string, about ...any) {
	p.t.Helper()
	require.Nil(p.t, p.GetError(), about...)
	var got, wanted map[string]any
	require.NoError(p.t, json.Unmarshal([]byte(p.GetOutput().GetText()), &got))
	require.NoError(p.t, json.Unmarshal([]byte(want), &wanted))
	for key, value := range wanted {
		assert.Equal(p.t, value, got[key], "%s of %s %v", key, p.GetOutput().GetText(), about)
	}
}

func (p play) fails(want string) {
	p.t.Helper()
	assert.Contains(p.t, p.GetError().GetMessage(), want)
}
