package index

import (
	"context"

	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
)

// Unfinished counts a tenant's runs at the top that have not ended. It names their statuses, so
// that it need not walk those that have.
func (x *Index) Unfinished(ctx context.Context, tenant string) (int, error) {
	counts, err := current(ctx, x, func(count *int) []any { return []any{count} },
		`SELECT count(*) FROM runs INDEXED BY by_status WHERE tenant = ? AND status IN (?, ?, ?, ?) AND parent IS NULL`, tenant,
		int32(runv1.RunStatus_RUN_STATUS_PENDING), int32(runv1.RunStatus_RUN_STATUS_RUNNING),
		int32(runv1.RunStatus_RUN_STATUS_WAITING), int32(runv1.RunStatus_RUN_STATUS_PAUSED))
	if err != nil {
		return 0, err
	}
	return counts[0], nil
}
