package signer_test

import (
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/pkg/identity"
	"github.com/runmesh/runmesh/services/internal/signer"
)

var (
	now    = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	mesh   = signer.New([]byte("a secret of the mesh"))
	ticket = &effectv1.Ticket{Call: &eventv1.Call{Id: "ask/turn/0/tool/0", Attempt: 2}, Tool: "look"}
)

func family() *corev1.Lineage {
	return &corev1.Lineage{Tenant: "acme", Principal: "ci", RootRunId: "run_1", Grants: []*corev1.Grant{
		{RunId: "run_1", Agent: "ask", DelegateScopes: []string{"tools:lo*:invoke"}, Depth: 2, ExpireTime: timestamppb.New(now.Add(2 * time.Hour))},
		{RunId: "run_1", Agent: "ask/scout[0]", Scopes: []string{"tools:look:invoke"}, Depth: 1, ExpireTime: timestamppb.New(now.Add(time.Hour))},
	}}
}

func verify(t *testing.T, token string, at time.Time) (*identity.Call, error) {
	verifier, err := identity.NewVerifier(mesh.DID)
	require.NoError(t, err)
	return verifier.Call(token, at)
}

func TestACallIsTracedToItsPrincipal(t *testing.T) {
	call, err := verify(t, mesh.Call(family(), ticket, "https://a.test", now), now)
	require.NoError(t, err)
	assert.Equal(t, "acme ci", call.Lineage.Root().Tenant+" "+call.Lineage.Root().Principal)
	assert.Equal(t, mesh.Identify(family()), call.Lineage.Actor().Subject)
	assert.Equal(t, []any{"ask/turn/0/tool/0", int32(2), "look", "https://a.test"}, []any{call.ID, call.Attempt, call.Tool, call.Audience[0]})
}

func TestAKeyFollowsFromAllAboveIt(t *testing.T) {
	assert.Equal(t, mesh.Identify(family()), signer.New([]byte("a secret of the mesh")).Identify(family()))
	for _, change := range []func(*corev1.Lineage){
		func(l *corev1.Lineage) { l.Tenant = "other" },
		func(l *corev1.Lineage) { l.Principal = "other" },
		func(l *corev1.Lineage) { l.Grants[0].Agent = "other" },
		func(l *corev1.Lineage) { l.Grants[1].RunId = "other" },
	} {
		changed := family()
		change(changed)
		assert.NotEqual(t, mesh.Identify(family()), mesh.Identify(changed))
	}
}

func TestALinkThatWidensIsRefusedAlthoughItIsSigned(t *testing.T) {
	for want, change := range map[string]func(*corev1.Grant){
		"the scope tools:pay:invoke, which":  func(g *corev1.Grant) { g.Scopes = append(g.Scopes, "tools:pay:invoke") },
		"the scope tools:*:invoke, which":    func(g *corev1.Grant) { g.DelegateScopes = []string{"tools:*:invoke"} },
		"deeper":                             func(g *corev1.Grant) { g.Depth = 2 },
		"outlives":                           func(g *corev1.Grant) { g.ExpireTime = nil },
		"lacks the scope tools:look:invoke":  func(g *corev1.Grant) { g.Scopes = nil },
		"the scopes ended at 2030-01-01T00:": func(g *corev1.Grant) { g.ExpireTime = timestamppb.New(now) },
	} {
		changed := family()
		change(changed.GetGrants()[1])
		_, err := verify(t, mesh.Call(changed, ticket, "", now), now)
		assert.ErrorContains(t, err, want)
	}
}

func TestNoLinkRegainsTheNetwork(t *testing.T) {
	changed := family()
	changed.Grants[0].Offline = true
	_, err := verify(t, mesh.Call(changed, ticket, "", now), now)
	assert.ErrorContains(t, err, "it has a network")
}

func TestAChainCannotBePiecedTogether(t *testing.T) {
	other := family()
	other.Principal = "intern"
	own, theirs := strings.Split(mesh.Call(family(), ticket, "", now), "~"), strings.Split(mesh.Call(other, ticket, "", now), "~")
	foreign := strings.Split(signer.New([]byte("another mesh")).Call(family(), ticket, "", now), "~")
	for name, parts := range map[string][]string{
		"another mesh":      foreign,
		"another principal": {own[0], theirs[1], theirs[2], theirs[3]},
		"another's call":    {own[0], own[1], own[2], theirs[3]},
		"a link dropped":    {own[0], own[2], own[3]},
		"a link as a call":  own[:3],
		"nothing":           {""},
	} {
		_, err := verify(t, strings.Join(parts, "~"), now)
		assert.Error(t, err, name)
	}
}

func TestADIDIsItsKey(t *testing.T) {
	key, err := identity.PublicKey(mesh.DID)
	require.NoError(t, err)
	assert.Equal(t, mesh.DID, identity.DID(key))
	// The first test vector of the did:key method, whose seed is all zeros.
	key, _ = hex.DecodeString("3b6a27bcceb6a42d62a3a8d02a6f0d73653215771de243a63ac048a18b59da29")
	assert.Equal(t, "did:key:z6MkiTBz1ymuepAQ4HEHYSF1H8quG5GLVVQR3djdX3mDooWp", identity.DID(key))
	_, err = identity.PublicKey("did:web:example.com")
	assert.ErrorContains(t, err, "not the did:key")
}
