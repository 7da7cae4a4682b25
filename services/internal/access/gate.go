// Package access decides who may make which call.
package access

import (
	"context"
	"crypto/hmac"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	"github.com/runmesh/runmesh/services/internal/apikey"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/quota"
)

var (
	errNoToken  = status.Error(codes.Unauthenticated, "this call needs the header Authorization: Bearer TOKEN")
	errBadToken = status.Error(codes.Unauthenticated, "the token is not valid")
	errRevoked  = status.Error(codes.Unauthenticated, "the token's key has been revoked")
	errExpired  = status.Error(codes.Unauthenticated, "the token has expired")
)

// Gate admits the callers of one service.
type Gate struct {
	Keyring *auth.Keyring
	// Keys is nil at the api-gateway, which turns strangers away and leaves the rest to each call's owner.
	Keys   *apikey.Store
	Quotas *quota.Keeper

	capacity
	standings standings
	runs      runs
}

// NewGate touches no store. With no JetStream, it gives the gate of the api-gateway.
func NewGate(keyring *auth.Keyring, js jetstream.JetStream, settings *config.Config) *Gate {
	g := &Gate{Keyring: keyring, capacity: newCapacity(settings.Capacity)}
	if js != nil {
		g.Keys, g.Quotas, g.runs.js = apikey.New(js), quota.New(&settings.Quotas), js
	}
	return g
}

// Recognize is the part of a check that reads no store. It can come before a request is read.
func (g *Gate) Recognize(token string) (auth.Principal, error) {
	switch claimed, issued := g.Keyring.Recognize(token); {
	case token == "":
		return claimed, errNoToken
	case !issued:
		return claimed, errBadToken
	case claimed.Ended(time.Now()):
		return claimed, errExpired
	default:
		return claimed, nil
	}
}

// Admit returns who a token stands for, if that may make a call with this rule, and counts the call
// against its tenant's rate.
func (g *Gate) Admit(ctx context.Context, token string, rule Rule) (auth.Principal, error) {
	caller, err := g.Recognize(token)
	if err == nil && caller.KeyID != "" {
		caller, err = g.confirm(ctx, caller, token)
	}
	if err == nil {
		err = rule.check(caller)
	}
	if err != nil {
		return auth.Principal{}, err
	}
	return caller, g.Quotas.Request(caller.Tenant, caller.Run != "", time.Now())
}

// confirm holds a token against its key. A run token or a session says for itself what it may do, and until when.
func (g *Gate) confirm(ctx context.Context, claimed auth.Principal, token string) (auth.Principal, error) {
	stored, err := g.Keys.Get(ctx, claimed.Tenant, claimed.KeyID)
	key := stored.GetKey()
	switch {
	case errors.Is(err, apikey.ErrNotFound):
		return claimed, errBadToken
	case err != nil:
		return claimed, err
	case auth.IsKeyToken(token) && !hmac.Equal(stored.GetTokenHash(), apikey.Hash(token)):
		return claimed, errBadToken
	case auth.IsKeyToken(token):
		claimed.Name, claimed.Role = key.GetName(), key.GetRole()
		if end := key.GetExpireTime(); end != nil {
			claimed.End = end.AsTime()
		}
	}
	return claimed, standingOf(key)
}

func standingOf(key *keyv1.Key) error {
	switch end := key.GetExpireTime(); {
	case key.GetRevokeTime() != nil:
		return errRevoked
	case end != nil && !time.Now().Before(end.AsTime()):
		return errExpired
	default:
		return nil
	}
}

// RuleOf returns the rule of a gRPC method, by its full name. The zero Rule admits nobody.
func RuleOf(method string) Rule {
	service, name, _ := strings.Cut(strings.TrimPrefix(method, "/"), "/")
	return rules[service][name]
}

func (r Rule) check(caller auth.Principal) error {
	switch {
	case r.Role == keyv1.Role_ROLE_UNSPECIFIED:
		return status.Error(codes.PermissionDenied, "no role may make this call")
	case caller.Run == "" && caller.Role < r.Role:
		return status.Errorf(codes.PermissionDenied, "this call needs the role %s, and the key %s has %s", auth.RoleName(r.Role), caller.Name, auth.RoleName(caller.Role))
	case caller.Run != "" && r.RunField == "" && r.FileField == "":
		return status.Error(codes.PermissionDenied, "a run token cannot make this call; use an API key")
	case caller.Run != "" && r.Right != keyv1.RunRight_RUN_RIGHT_UNSPECIFIED && !slices.Contains(caller.Rights, r.Right):
		return status.Errorf(codes.PermissionDenied, "this call needs a run token with %s", r.Right)
	}
	return nil
}
