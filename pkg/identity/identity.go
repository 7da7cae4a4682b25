// Package identity checks, with no connection to the mesh, which agent makes a call and on whose
// authority.
//
// A lineage is a chain of JWTs joined by "~". The mesh signs the first, which is about a principal,
// and the subject of each signs the next, down to an agent. A call's token is a lineage with one more
// JWT, in which that agent signs the call.
package identity

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/runmesh/runmesh/internal/scope"
)

// The types of the JWTs, and what joins them.
const (
	LinkType  = "runmesh-link+jwt"
	CallType  = "runmesh-call+jwt"
	Separator = "~"
)

// Header is the HTTP header in which a tool with `identity: true` gets its call's token.
const Header = "Runmesh-Identity"

// ErrExpired means that a call is well signed, by an actor whose life is over.
var ErrExpired = errors.New("the scopes ended")

// Link is the claims of one JWT of a lineage. Its issuer and its subject are DIDs.
type Link struct {
	jwt.RegisteredClaims
	// Tenant, Principal and RootRun are in the first link alone.
	Tenant    string `json:"tenant,omitempty"`
	Principal string `json:"principal,omitempty"`
	RootRun   string `json:"root_run,omitempty"`
	// Run and Agent are ids. A last link with no agent is about a run's own steps.
	Run   string `json:"run,omitempty"`
	Agent string `json:"agent,omitempty"`
	// Name is the agent's in its workflow.
	Name string `json:"name,omitempty"`
	// Scopes are what the subject may use, and DelegateScopes what it may pass on.
	Scopes         []string `json:"scopes,omitempty"`
	DelegateScopes []string `json:"delegate_scopes,omitempty"`
	// Depth is how many levels of agents there may be below the subject.
	Depth int32 `json:"depth,omitempty"`
	// Offline means that the subject, and all below it, may not reach the network even through a tool.
	Offline bool `json:"offline,omitempty"`
}

// Lineage is the links of a chain that has been verified: a principal's, and at least one more.
type Lineage []Link

// Root returns the link of the principal.
func (l Lineage) Root() Link { return l[0] }

// Actor returns the link of whoever the lineage is about.
func (l Lineage) Actor() Link { return l[len(l)-1] }

// Allows reports whether the actor has a scope, such as "tools:refund:invoke".
func (l Lineage) Allows(wanted string) bool {
	return scope.Set(l.Actor().Scopes).Allows(wanted)
}

// Call is the claims of the JWT in which an actor signs one attempt at a call. It does not expire by
// itself, so a receiver that fears a replay checks IssuedAt, and Audience, which is an HTTP tool's URL.
type Call struct {
	jwt.RegisteredClaims
	// Attempt counts from 1 for each ID.
	Attempt int32 `json:"attempt"`
	// Tool is empty for a call that needs no tool's scope.
	Tool string `json:"tool,omitempty"`
	// Lineage is that of the signer. The caller must not change it.
	Lineage Lineage `json:"-"`
}

// Verifier checks what one mesh has signed. It is safe for concurrent use.
type Verifier struct {
	mesh string
	// known has lineages by their text, since an agent makes many calls.
	known *lru.Cache[string, Lineage]
}

// NewVerifier takes the mesh's DID, which `runmesh keys mesh` prints.
func NewVerifier(mesh string) (*Verifier, error) {
	if _, err := PublicKey(mesh); err != nil {
		return nil, err
	}
	known, err := lru.New[string, Lineage](1024)
	return &Verifier{mesh, known}, err
}

// Call checks a call's token: its signature, its lineage, and that the actor has the tool's scope
// and has not expired by now.
func (v *Verifier) Call(token string, now time.Time) (*Call, error) {
	last := strings.LastIndex(token, Separator)
	if last < 0 {
		return nil, errors.New("there is no lineage before the call")
	}
	lineage, err := v.Lineage(token[:last])
	if err != nil {
		return nil, err
	}
	call, actor := &Call{Lineage: lineage}, lineage.Actor()
	switch err := parse(token[last+1:], CallType, actor.Subject, call); {
	case err != nil:
		return nil, fmt.Errorf("the call: %w", err)
	case actor.ExpiresAt != nil && !now.Before(actor.ExpiresAt.Time):
		return nil, fmt.Errorf("%w at %s", ErrExpired, actor.ExpiresAt.UTC().Format(time.RFC3339))
	case call.Tool != "" && !lineage.Allows(scope.Tools.Of(call.Tool)):
		return nil, fmt.Errorf("the caller lacks the scope %s", scope.Tools.Of(call.Tool))
	}
	return call, nil
}

// Lineage checks that each link is signed by the subject of the one before, and has no more than
// that could pass on. It holds for ever, so it looks at no clock.
func (v *Verifier) Lineage(chain string) (Lineage, error) {
	if lineage, ok := v.known.Get(chain); ok {
		return lineage, nil
	}
	var lineage Lineage
	signer := v.mesh
	for text := range strings.SplitSeq(chain, Separator) {
		var link Link
		err := parse(text, LinkType, signer, &link)
		if err == nil && len(lineage) > 0 {
			err = lineage.admits(link)
		}
		if err != nil {
			return nil, fmt.Errorf("link %d of the lineage: %w", len(lineage)+1, err)
		}
		lineage, signer = append(lineage, link), link.Subject
	}
	if len(lineage) < 2 {
		return nil, errors.New("the lineage ends at its principal")
	}
	v.known.Add(chain, lineage)
	return lineage, nil
}

// admits checks that a link only narrows.
func (l Lineage) admits(link Link) error {
	above := l.Actor()
	passable := scope.Set(above.DelegateScopes)
	switch extra := append(passable.Lacks(link.Scopes), passable.Lacks(link.DelegateScopes)...); {
	case len(extra) > 0:
		return fmt.Errorf("it has the scope %s, which the link before it may not pass on", extra[0])
	case len(l) == 1:
		return nil
	case above.Agent == "":
		return errors.New("it follows a link that is about no agent")
	case link.Depth > above.Depth || link.Agent != "" && (link.Depth == above.Depth || link.Depth < 0):
		return errors.New("it is deeper than the link before it allows")
	case above.Offline && !link.Offline:
		return errors.New("it has a network, and the link before it has none")
	case above.ExpiresAt != nil && (link.ExpiresAt == nil || link.ExpiresAt.After(above.ExpiresAt.Time)):
		return errors.New("it outlives the link before it")
	}
	return nil
}

var parser = jwt.NewParser(jwt.WithValidMethods([]string{jwt.SigningMethodEdDSA.Alg()}), jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding())

func parse(text, kind, signer string, claims jwt.Claims) error {
	token, err := parser.ParseWithClaims(text, claims, func(*jwt.Token) (any, error) { return PublicKey(signer) })
	if err != nil {
		return fmt.Errorf("it is not signed by %s: %w", signer, err)
	}
	if issuer, _ := claims.GetIssuer(); token.Header["typ"] != kind || issuer != signer {
		return fmt.Errorf("it is not a %s from %s", kind, signer)
	}
	return nil
}
