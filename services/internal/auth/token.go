package auth

import (
	"crypto/rand"
	"strings"
	"time"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
)

// keyPrefix starts the token of an API key. By such a start a scanner can find one that has leaked.
const keyPrefix = "rmk_"

// Recognize returns who a token claims to be, if this mesh issued it. It reads no store, so a forgery
// costs nothing, and a principal with a KeyID is still to be held against that key.
func (k *Keyring) Recognize(token string) (Principal, bool) {
	if Equal(token, k.operatorToken) {
		return Principal{Tenant: DefaultTenant, Name: Operator, Role: keyv1.Role_ROLE_OPERATOR}, true
	}
	for _, kind := range []kind{runTokens, sessions} {
		if signed, ok := k.open(kind, token); ok {
			principal := signed.principal()
			principal.Session = kind == sessions
			return principal, true
		}
	}
	parts := strings.Split(strings.TrimPrefix(token, keyPrefix), ".")
	if len(parts) != 4 || !Equal(token, k.seal(parts[:3]...)) {
		return Principal{}, false
	}
	return Principal{Tenant: parts[0], KeyID: parts[1]}, true
}

// IsRunToken reports whether a token has the form of a run token.
func IsRunToken(token string) bool {
	return strings.HasPrefix(token, runTokens.prefix)
}

// IsKeyToken reports whether a token has the form of an API key's own.
func IsKeyToken(token string) bool {
	return strings.HasPrefix(token, keyPrefix)
}

// NewKeyToken returns the token of a new API key.
func (k *Keyring) NewKeyToken(tenant, id string) string {
	return k.seal(tenant, id, rand.Text())
}

func (k *Keyring) seal(parts ...string) string {
	text := keyPrefix + strings.Join(parts, ".")
	return text + "." + k.derive("seal of " + text)[:20]
}

// RunToken returns a token that acts in an issuer's name on one run.
func (k *Keyring) RunToken(issuer Principal, run string, rights []keyv1.RunRight, end time.Time) (string, error) {
	issuer.Role, issuer.Run, issuer.Rights = keyv1.Role_ROLE_UNSPECIFIED, run, rights
	return k.sign(runTokens, claimsOf(issuer, end))
}

// SessionToken returns a token that can do all that an issuer can, until a time.
func (k *Keyring) SessionToken(issuer Principal, end time.Time) (string, error) {
	return k.sign(sessions, claimsOf(issuer, end))
}
