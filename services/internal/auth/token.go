package auth

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
)

// The starts of tokens, by which a scanner can find one that has leaked.
const (
	keyPrefix = "rmk_"
	runPrefix = "rmr_"
)

// Recognize returns who a token claims to be, if this mesh issued it. It reads no store, so a forgery
// costs nothing, and a principal with a KeyID is still to be held against that key.
func (k *Keyring) Recognize(token string) (Principal, bool) {
	if Equal(token, k.operatorToken) {
		return Principal{Tenant: DefaultTenant, Name: Operator, Role: keyv1.Role_ROLE_OPERATOR}, true
	}
	if text, ok := strings.CutPrefix(token, runPrefix); ok {
		return k.recognizeRun(text)
	}
	parts := strings.Split(strings.TrimPrefix(token, keyPrefix), ".")
	if len(parts) != 4 || !Equal(token, k.seal(parts[:3]...)) {
		return Principal{}, false
	}
	return Principal{Tenant: parts[0], KeyID: parts[1]}, true
}

// IsRunToken reports whether a token has the form of a run token.
func IsRunToken(token string) bool {
	return strings.HasPrefix(token, runPrefix)
}

// NewKeyToken returns the token of a new API key.
func (k *Keyring) NewKeyToken(tenant, id string) string {
	return k.seal(tenant, id, rand.Text())
}

func (k *Keyring) seal(parts ...string) string {
	text := keyPrefix + strings.Join(parts, ".")
	return text + "." + k.derive("seal of " + text)[:20]
}

type runClaims struct {
	jwt.RegisteredClaims
	Tenant string           `json:"tenant"`
	KeyID  string           `json:"key,omitempty"`
	Run    string           `json:"run"`
	Rights []keyv1.RunRight `json:"rights,omitempty"`
}

// RunToken returns a token that acts in an issuer's name on one run.
func (k *Keyring) RunToken(issuer Principal, run string, rights []keyv1.RunRight, end time.Time) (string, error) {
	claims := runClaims{Tenant: issuer.Tenant, KeyID: issuer.KeyID, Run: run, Rights: slices.Clone(rights)}
	claims.Subject, claims.ExpiresAt = issuer.Name, jwt.NewNumericDate(end)
	text, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(k.runKey(issuer.KeyID))
	return runPrefix + text, err
}

// runKey makes the run tokens of the operator's first token end when that is replaced.
func (k *Keyring) runKey(keyID string) []byte {
	if keyID == "" {
		return []byte(k.derive("run tokens of the operator " + k.operatorToken))
	}
	return []byte(k.derive("run tokens"))
}

func (k *Keyring) recognizeRun(text string) (Principal, bool) {
	var claims runClaims
	_, err := jwt.ParseWithClaims(text, &claims, func(*jwt.Token) (any, error) { return k.runKey(claims.KeyID), nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding())
	if err != nil || claims.ExpiresAt == nil || claims.Run == "" {
		return Principal{}, false
	}
	return Principal{Tenant: claims.Tenant, Name: claims.Subject, KeyID: claims.KeyID, Run: claims.Run, Rights: claims.Rights, End: claims.ExpiresAt.Time}, true
}
