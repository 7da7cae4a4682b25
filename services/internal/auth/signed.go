package auth

import (
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
)

// kind is a sort of credential that is signed and not stored. Each has its own key, so none passes for another.
type kind struct{ prefix, name string }

var (
	runTokens = kind{"rmr_", "run tokens"}
	sessions  = kind{"rms_", "sessions"}
	tickets   = kind{"rmt_", "tickets"}
)

type claims struct {
	jwt.RegisteredClaims
	Tenant string           `json:"tenant"`
	KeyID  string           `json:"key,omitempty"`
	Role   keyv1.Role       `json:"role,omitempty"`
	Run    string           `json:"run,omitempty"`
	Rights []keyv1.RunRight `json:"rights,omitempty"`
	// Channel and Until are a ticket's.
	Channel string           `json:"channel,omitempty"`
	Until   *jwt.NumericDate `json:"until,omitempty"`
}

func claimsOf(p Principal, end time.Time) claims {
	c := claims{Tenant: p.Tenant, KeyID: p.KeyID, Role: p.Role, Run: p.Run, Rights: p.Rights}
	c.Subject, c.ExpiresAt = p.Name, jwt.NewNumericDate(end)
	return c
}

func (c claims) principal() Principal {
	return Principal{Tenant: c.Tenant, Name: c.Subject, Role: c.Role, KeyID: c.KeyID, Run: c.Run, Rights: c.Rights, End: c.ExpiresAt.Time}
}

func (k *Keyring) sign(kind kind, c claims) (string, error) {
	text, err := jwt.NewWithClaims(jwt.SigningMethodHS256, c).SignedString(k.signingKey(kind, c.KeyID))
	return kind.prefix + text, err
}

func (k *Keyring) open(kind kind, token string) (claims, bool) {
	text, ok := strings.CutPrefix(token, kind.prefix)
	if !ok {
		return claims{}, false
	}
	var c claims
	_, err := jwt.ParseWithClaims(text, &c, func(*jwt.Token) (any, error) { return k.signingKey(kind, c.KeyID), nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithoutClaimsValidation(), jwt.WithStrictDecoding())
	return c, err == nil && c.ExpiresAt != nil
}

// signingKey makes what the operator's first token issued end when that is replaced.
func (k *Keyring) signingKey(kind kind, keyID string) []byte {
	if keyID == "" {
		return []byte(k.derive(kind.name + " of the operator " + k.operatorToken))
	}
	return []byte(k.derive(kind.name))
}
