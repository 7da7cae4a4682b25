package checkpoint

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
)

// mostReading is how many records of one HoldMany are on their way at once.
const mostReading = 8

// HoldMany is Hold for a list, and holds each line once. It holds nothing until it has read every
// record, because no checkpoint speaks for its line: one that lists every entry drops the lines that
// it does not need, and a later one may take up their chunks again.
func (s *Store) HoldMany(ctx context.Context, tenant, holder string, ids []string) error {
	if err := checkNames(tenant, holder); err != nil {
		return err
	}
	needs, err := s.needs(ctx, tenant, ids)
	if err != nil {
		return err
	}
	for line, id := range needs {
		if err := s.holdAll(ctx, Holder{tenant, holder}, id, []string{line}); err != nil {
			return err
		}
	}
	return nil
}

// needs returns the lines that checkpoints need, each with the id of one that needs it.
func (s *Store) needs(ctx context.Context, tenant string, ids []string) (map[string]string, error) {
	var mu sync.Mutex
	needs, met, reader := map[string]string{}, map[string]bool{}, s.newReader(tenant)
	reading, ctx := errgroup.WithContext(ctx)
	reading.SetLimit(mostReading)
	for _, id := range ids {
		if met[id] {
			continue
		}
		met[id] = true
		reading.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			record, err := reader.record(ctx, id)
			mu.Lock()
			defer mu.Unlock()
			for _, line := range record.GetLines() {
				needs[line] = id
			}
			return err
		})
	}
	return needs, reading.Wait()
}
