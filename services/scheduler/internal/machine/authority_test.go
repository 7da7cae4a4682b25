package machine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/pattern"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

var (
	rights = []string{
		"tools:a:invoke", "tools:ab:invoke", "tools:b:invoke", "tools:run_code:invoke", "tools:child:invoke",
		"models:p:call", "models:q:call", "net:x.test:connect", "net:y.test:connect", "tools:spare:invoke",
	}
	wildRights = []string{"tools:*:invoke", "tools:a*:invoke", "models:*:call", "models:*:call", "net:*:connect", "net:*.test:connect"}
)

// member is an agent of a random tree, as its author wrote it.
type member struct {
	Model          string         `json:"model"`
	Tools          []string       `json:"tools"`
	Subagents      []string       `json:"subagents,omitempty"`
	Scopes         []string       `json:"scopes,omitzero"`
	DelegateScopes []string       `json:"delegate_scopes,omitzero"`
	Boundary       map[string]any `json:"boundary,omitempty"`
}

// permits uses plain patterns, so that it shares no mistake with package scope.
func permits(scopes []string, right string) bool {
	return scopes == nil || slices.ContainsFunc(scopes, func(p string) bool { return pattern.Match(p, right) })
}

func (m member) encloses(right string) bool {
	return (m.Boundary["network"] == nil || !strings.HasPrefix(right, "net:")) && (m.Boundary["providers"] == nil || right != "models:q:call")
}

// delegation plays a random tree in which every model calls every tool and sub-agent.
type delegation struct {
	*testing.T
	members    map[string]member
	definition *workflow.Workflow
	// used counts the rights that were checked below an agent, and denied the calls that were refused.
	used, denied *int
}

// names reports whether a member's definition names a right.
func (m member) names(right string) bool {
	if m.Scopes != nil {
		return permits(m.Scopes, right)
	}
	provider, _, _ := strings.Cut(strings.Replace(m.Model, "alias", "*", 1), "/")
	return permits([]string{"net:*", "models:" + provider + ":call"}, right) || slices.Contains(m.Tools, strings.Split(right, ":")[1])
}

// passes reports whether a member may pass a right on: by default, if a definition below it names that.
func (d delegation) passes(name, right string, seen map[string]bool) bool {
	m := d.members[name]
	if m.DelegateScopes != nil {
		return permits(m.DelegateScopes, right)
	}
	below := m.Subagents
	if slices.Contains(m.Tools, "child") {
		if permits([]string{"tools:b:invoke", "tools:run_code:invoke", "net:*"}, right) {
			return true
		}
		below = slices.Collect(maps.Keys(d.members))
	}
	return slices.ContainsFunc(below, func(sub string) bool {
		again := seen[sub]
		seen[sub] = true
		return !again && (d.members[sub].names(right) || d.passes(sub, right, seen))
	})
}

func randomMembers(random *rand.Rand) map[string]member {
	some := func() []string {
		if random.IntN(3) == 0 {
			return nil
		}
		return slices.DeleteFunc(slices.Concat(rights, wildRights), func(string) bool { return random.IntN(2) == 0 })
	}
	members := map[string]member{}
	for i := range 4 {
		m := member{
			Model: []string{"p/m", "q/m", "alias"}[random.IntN(3)], Tools: []string{"a", "ab", "b", "run_code"}, Scopes: some(), DelegateScopes: some(),
			Boundary: []map[string]any{nil, nil, nil, {"network": false}, {"providers": []string{"p"}}, {"delegation": false}}[random.IntN(6)],
		}
		if random.IntN(3) == 0 {
			m.Tools = append(m.Tools, "child")
		}
		for range random.IntN(3) {
			m.Subagents = append(m.Subagents, fmt.Sprint("m", random.IntN(4)))
		}
		members[fmt.Sprint("m", i)] = m
	}
	return members
}

func TestNoRandomChildHasARightThatItsAncestorsCouldNotPassOn(t *testing.T) {
	var used, denied int
	for seed := range uint64(150) {
		d := delegation{T: t, members: randomMembers(rand.New(rand.NewPCG(seed, 7))), used: &used, denied: &denied}
		source := `{name: tree, sandbox: {network: {allow: [x.test, y.test]}}, agents: ` + jsontext.Of(d.members) + `,
tools: {a: &get {http: {url: "https://x.test"}}, ab: *get, b: *get, child: {workflow: tree}},
steps: [{id: own, tool: b, continue_on_error: true}, {id: shell, run: x, continue_on_error: true}, {id: lead, agent: m0, prompt: Go.}]}`
		var err error
		d.definition, err = workflow.Parse(source, config.Default().Limits, nil)
		require.NoError(t, err)
		d.definition = d.definition.Pinning(map[string]*workflow.Workflow{"tree": d.definition})
		d.run("top", &eventv1.RunStarted{Input: &corev1.Json{Text: "{}"}})
	}
	require.Greater(t, used, 1000)
	require.Greater(t, denied, 100)
}

func (d delegation) run(id string, started *eventv1.RunStarted) {
	limits := config.Default().Limits
	limits.Depth = 3
	state := machine.New(d.definition, limits)
	state.Start("acme", id, started, epoch)
	for {
		events, _ := state.Advance(epoch)
		for _, e := range events {
			if e.GetToolFailed().GetOutcome() == eventv1.Outcome_OUTCOME_DENIED {
				*d.denied++
			}
		}
		effects := state.Pending()
		i := slices.IndexFunc(effects.Chores, func(c machine.Chore) bool { return c.Child != nil })
		switch {
		case len(effects.Calls) > 0:
			d.check(effects.Calls[0])
			state.Record(d.result(effects.Calls[0]), epoch)
		case i >= 0:
			child := effects.Chores[i].Child
			if child.Started.GetParent().GetDepth() < 3 {
				d.run(child.ID, child.Started)
			}
			state.Record(machine.Result{Ticket: child.Ticket, Value: &corev1.Json{Text: "1"}}, epoch)
		default:
			return
		}
	}
}

func (d delegation) result(call machine.Call) (result machine.Result) {
	switch grants := call.Lineage.GetGrants(); {
	case call.Model == nil:
		result = machine.Result{Value: &corev1.Json{Text: "1"}, Checkpoint: &eventv1.SandboxCheckpoint{Id: "files"}}
		if call.Command != nil {
			result.Value, result.Exit = nil, &brokerv1.Exit{}
		}
	case strings.HasSuffix(call.Ticket.GetCall().GetId(), "/turn/0/model"):
		asked := `a={} ab={} b={} child={} run_code={"language":"bash","code":"x"}`
		for _, sub := range d.members[grants[len(grants)-1].GetName()].Subagents {
			asked += ` delegate={"agent":"` + sub + `","task":"Go."}`
		}
		result = (&player{t: d.T}).result("call", asked)
	default:
		result = (&player{t: d.T}).result("say", "Done.")
	}
	result.Ticket = call.Ticket
	return result
}

// check holds what a call does, and all that its token would allow, against the definitions above it.
func (d delegation) check(call machine.Call) {
	grants := call.Lineage.GetGrants()
	last, above := grants[len(grants)-1], grants[:len(grants)-1]
	held := slices.DeleteFunc(slices.Clone(rights), func(right string) bool { return !permits(append(last.GetScopes(), "none"), right) })
	if tool := call.Ticket.GetTool(); tool != "" {
		require.Contains(d, held, "tools:"+tool+":invoke")
	}
	for _, rule := range call.Command.GetSandbox().GetNetwork().GetAllow() {
		require.Contains(d, held, "net:"+rule.GetHost()+":connect")
	}
	for _, right := range held {
		own := d.members[last.GetName()]
		require.True(d, permits(own.Scopes, right) && own.encloses(right), "%s has %s", last.GetAgent(), right)
		for _, ancestor := range above {
			written := d.members[ancestor.GetName()]
			require.True(d, d.passes(ancestor.GetName(), right, map[string]bool{}) && written.encloses(right), "%s has %s from %s", last.GetAgent(), right, ancestor.GetAgent())
			*d.used++
		}
	}
	for _, right := range rights {
		if last.GetAgent() != "" && permits(append(last.GetDelegateScopes(), "none"), right) {
			require.True(d, d.passes(last.GetName(), right, map[string]bool{}), "%s may pass on %s", last.GetAgent(), right)
		}
	}
	for i, grant := range grants[1:] {
		if grant.GetAgent() != "" {
			require.NotContains(d, d.members[grants[i].GetName()].Boundary, "delegation", "%s is below it", grant.GetAgent())
			require.Equal(d, grants[i].GetDepth()-1, grant.GetDepth())
			require.Less(d, grant.GetExpireTime().AsTime(), grants[i].GetExpireTime().AsTime())
		}
	}
}
