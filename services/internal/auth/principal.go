package auth

import (
	"context"
	"strings"
	"time"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
)

// The principals that have no API key, and whose names none may take.
const (
	// Operator is the mesh's first token.
	Operator = "operator"
	// Cron and Webhook start the runs of triggers.
	Cron    = "cron"
	Webhook = "webhook"
)

// Principal is who makes a call.
type Principal struct {
	Tenant string
	Name   string
	// Role is unspecified for a run token.
	Role keyv1.Role
	// KeyID is empty for the operator's first token, and for its run tokens and sessions.
	KeyID string
	// End is when its token expires, or zero.
	End time.Time
	// Session is set for a token that a ticket was exchanged for, which ends before its key does.
	Session bool
	// Run is set for a run token, and Rights are what that may do beyond reading.
	Run    string
	Rights []keyv1.RunRight
}

// Ended reports whether the principal's token has expired.
func (p Principal) Ended(now time.Time) bool {
	return !p.End.IsZero() && !now.Before(p.End)
}

// NoLaterThan returns the earlier of a time and the principal's end, so that nothing which it issues
// outlives it. Zero stands for never.
func (p Principal) NoLaterThan(end time.Time) time.Time {
	if end.IsZero() || p.Ended(end) {
		return p.End
	}
	return end
}

// RoleName returns a role as people write it.
func RoleName(role keyv1.Role) string {
	return strings.ToLower(strings.TrimPrefix(role.String(), "ROLE_"))
}

type principalKey struct{}

// With returns a context that carries the caller.
func With(ctx context.Context, principal Principal) context.Context {
	return context.WithValue(ctx, principalKey{}, principal)
}

// Caller returns who made a public call.
func Caller(ctx context.Context) Principal {
	principal, _ := ctx.Value(principalKey{}).(Principal)
	return principal
}
