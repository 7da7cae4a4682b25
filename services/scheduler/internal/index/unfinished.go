package index

import (
	"context"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
)

var unfinished = []any{
	int32(runv1.RunStatus_RUN_STATUS_PENDING), int32(runv1.RunStatus_RUN_STATUS_RUNNING),
	int32(runv1.RunStatus_RUN_STATUS_WAITING), int32(runv1.RunStatus_RUN_STATUS_PAUSED),
}

// Unfinished counts a tenant's runs at the top that have not ended. It names their statuses, so
// that it need not walk those that have.
func (x *Index) Unfinished(ctx context.Context, tenant string) (int, error) {
	counts, err := current(ctx, x, func(count *int) []any { return []any{count} },
		`SELECT count(*) FROM runs INDEXED BY by_status WHERE tenant = ? AND status IN (?, ?, ?, ?) AND parent IS NULL`,
		append([]any{tenant}, unfinished...)...)
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}

// Tally is how many of a tenant's runs have a status.
type Tally struct {
	Tenant string
	Status runv1.RunStatus
	Runs   int
}

// Census counts every tenant's runs that have not ended, child runs too. It hops from one tenant to
// the next, so that it too need not walk those that have.
func (x *Index) Census(ctx context.Context) ([]Tally, error) {
	return current(ctx, x, func(t *Tally) []any { return []any{&t.Tenant, &t.Status, &t.Runs} },
		`WITH RECURSIVE tenants (name) AS (
			SELECT min(tenant) FROM runs
			UNION ALL SELECT (SELECT min(tenant) FROM runs WHERE tenant > name) FROM tenants WHERE name IS NOT NULL)
		SELECT name, status, count(*) FROM tenants CROSS JOIN runs INDEXED BY by_status
		WHERE tenant = name AND status IN (?, ?, ?, ?) GROUP BY name, status`, unfinished...)
}
