// Package auth decides who a token stands for, and derives the mesh's own credentials.
package auth

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/runmesh/runmesh/pkg/identity"
	"github.com/runmesh/runmesh/services/internal/signer"
)

// DefaultTenant is the tenant of the operator's token.
const DefaultTenant = "default"

// shortestSecret keeps out what could be guessed.
const shortestSecret = 16

// Keyring holds the two values that every service of a mesh shares.
type Keyring struct {
	operatorToken string
	secret        []byte
	serviceToken  string
	signer        *signer.Signer
	verifier      *identity.Verifier
}

// NewKeyring takes the operator's bearer token, and the secret from which all other credentials
// derive, which no client ever gets.
func NewKeyring(operatorToken, secret string) (*Keyring, error) {
	const suggestion = "such as the output of `openssl rand -hex 32`"
	switch {
	case operatorToken == "":
		return nil, errors.New("RUNMESH_TOKEN is not set; set it to a random value, " + suggestion)
	case strings.ContainsFunc(operatorToken, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, errors.New("RUNMESH_TOKEN must be ASCII text with no spaces, " + suggestion)
	case len(secret) < shortestSecret:
		return nil, fmt.Errorf("RUNMESH_SECRET must be set to at least %d random characters, %s", shortestSecret, suggestion)
	}
	keys := &Keyring{operatorToken: operatorToken, secret: []byte(secret)}
	keys.serviceToken, keys.signer = keys.derive("service token"), signer.New(keys.secret)
	var err error
	keys.verifier, err = identity.NewVerifier(keys.signer.DID)
	return keys, err
}

// ServiceToken is what services send on their private calls to each other.
func (k *Keyring) ServiceToken() string {
	return k.serviceToken
}

// Signer has the mesh's signing key.
func (k *Keyring) Signer() *signer.Signer {
	return k.signer
}

// Verifier checks what that key has signed.
func (k *Keyring) Verifier() *identity.Verifier {
	return k.verifier
}

// NATSPassword returns the password of a NATS user.
func (k *Keyring) NATSPassword(user string) string {
	return k.derive("nats password of " + user)
}

// SubscriberPassword returns the password of a NATS user that an API key issued. With no key, it
// ends when the operator's first token is replaced.
func (k *Keyring) SubscriberPassword(user, keyID string) string {
	if keyID == "" {
		return k.NATSPassword(user + " of the operator " + k.operatorToken)
	}
	return k.NATSPassword(user)
}

// SecretsKey returns the AES-256 key under which users' secrets are stored.
func (k *Keyring) SecretsKey() ([]byte, error) {
	return hkdf.Key(sha256.New, k.secret, nil, "runmesh secrets at rest", 32)
}

// CursorsKey returns the AES-256 key that makes the cursors of watches opaque.
func (k *Keyring) CursorsKey() []byte {
	key := sha256.Sum256([]byte(k.derive("cursors")))
	return key[:]
}

func (k *Keyring) derive(purpose string) string {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte(purpose))
	return hex.EncodeToString(mac.Sum(nil))
}

// Equal compares credentials in constant time.
func Equal(given, expected string) bool {
	return hmac.Equal([]byte(given), []byte(expected))
}
