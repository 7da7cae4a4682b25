// Package signer derives the keys of principals and agents, each from the one above it, and signs
// what package identity verifies. No key but the mesh's is ever stored or sent.
package signer

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/internal/scope"
	"github.com/runmesh/runmesh/pkg/identity"
)

// Key is an Ed25519 key.
type Key struct {
	private ed25519.PrivateKey
	// DID names its public half.
	DID string
}

// Derive returns the key that a secret has for a purpose.
func Derive(secret []byte, purpose ...string) Key {
	seed, err := hkdf.Key(sha256.New, secret, nil, fmt.Sprintf("runmesh identity %q", purpose), ed25519.SeedSize)
	if err != nil {
		panic(err) // Only a length that SHA-256 cannot give is refused.
	}
	private := ed25519.NewKeyFromSeed(seed)
	return Key{private, identity.DID(private.Public().(ed25519.PublicKey))}
}

// Private is for a library that signs by itself.
func (k Key) Private() ed25519.PrivateKey {
	return k.private
}

// Sign returns a JWT of a type, which keeps it from being taken for any other.
func (k Key) Sign(kind string, claims jwt.Claims) string {
	token := jwt.NewWithClaims(jwt.SigningMethodEdDSA, claims)
	token.Header["typ"] = kind
	text, err := token.SignedString(k.private)
	if err != nil {
		panic(err) // The key is of the method's type, and claims are plain data.
	}
	return text
}

// Signer is the mesh's key, with all that derives from it. It is safe for concurrent use.
type Signer struct {
	Key
	chains *lru.Cache[string, chain]
}

// chain is a signed lineage, with the key of its last subject.
type chain struct {
	text string
	key  Key
}

// New takes the mesh's secret.
func New(secret []byte) *Signer {
	chains, _ := lru.New[string, chain](1024)
	return &Signer{Derive(secret, "mesh"), chains}
}

// Identify returns the DID of a lineage's last agent.
func (s *Signer) Identify(lineage *corev1.Lineage) string {
	return s.chain(lineage).key.DID
}

// Lineage returns a lineage as a verifier takes it.
func (s *Signer) Lineage(lineage *corev1.Lineage) string {
	return s.chain(lineage).text
}

// Call returns the token of a ticket's attempt. The audience may be empty.
func (s *Signer) Call(lineage *corev1.Lineage, ticket *effectv1.Ticket, audience string, now time.Time) string {
	signed := s.chain(lineage)
	call := identity.Call{Attempt: ticket.GetCall().GetAttempt(), Tool: ticket.GetTool()}
	call.Issuer, call.ID, call.IssuedAt = signed.key.DID, ticket.GetCall().GetId(), jwt.NewNumericDate(now)
	if audience != "" {
		call.Audience = jwt.ClaimStrings{audience}
	}
	return signed.text + identity.Separator + signed.key.Sign(identity.CallType, call)
}

func (s *Signer) chain(lineage *corev1.Lineage) chain {
	encoded, _ := proto.Marshal(lineage)
	if known, ok := s.chains.Get(string(encoded)); ok {
		return known
	}
	root := identity.Link{Tenant: lineage.GetTenant(), Principal: lineage.GetPrincipal(), RootRun: lineage.GetRootRunId(), DelegateScopes: scope.All()}
	signed := chain{key: s.Key}.extend(root, root.Tenant, root.Principal)
	for _, grant := range lineage.GetGrants() {
		link := identity.Link{
			Run: grant.GetRunId(), Agent: grant.GetAgent(), Name: grant.GetName(),
			Scopes: grant.GetScopes(), DelegateScopes: grant.GetDelegateScopes(), Depth: grant.GetDepth(), Offline: grant.GetOffline(),
		}
		if end := grant.GetExpireTime(); end != nil {
			link.ExpiresAt = jwt.NewNumericDate(end.AsTime())
		}
		signed = signed.extend(link, link.Run, link.Agent)
	}
	s.chains.Add(string(encoded), signed)
	return signed
}

// extend derives a key from the chain's last, and has that sign a link about it.
func (c chain) extend(link identity.Link, name ...string) chain {
	key := Derive(c.key.private.Seed(), name...)
	link.Issuer, link.Subject = c.key.DID, key.DID
	if c.text != "" {
		c.text += identity.Separator
	}
	return chain{c.text + c.key.Sign(identity.LinkType, link), key}
}
