package apikey

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	storedv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/key/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// skew keeps a ticket's record until every machine's clock has seen the ticket end.
const skew = time.Minute

// ErrSpent means that a ticket was used before.
var ErrSpent = errors.New("the ticket is spent")

// Spend records the use of a ticket, and succeeds once for each, whichever replica asks. The tickets
// whose ids start alike share a value, from which each write drops those that have ended, so the bucket
// does not grow.
func (s *Store) Spend(ctx context.Context, tenant, id string, end time.Time) error {
	bucket, err := s.bucket(ctx)
	if err != nil {
		return err
	}
	for key := tenant + ".spent." + id[:1]; ; {
		spent, revision, err := readSpent(ctx, bucket, key)
		if err != nil {
			return fmt.Errorf("reading the spent tickets: %w", err)
		} else if _, used := spent[id]; used {
			return ErrSpent
		}
		now := time.Now().Unix()
		maps.DeleteFunc(spent, func(_ string, forget int64) bool { return forget < now })
		spent[id] = end.Add(skew).Unix()
		data, err := proto.Marshal(&storedv1.SpentTickets{ForgetTimes: spent})
		if err == nil {
			_, err = bucket.Update(ctx, key, data, revision)
		}
		if err == nil {
			return nil
		} else if !topology.Overtaken(err) {
			return fmt.Errorf("spending the ticket: %w", err)
		}
	}
}

func readSpent(ctx context.Context, bucket jetstream.KeyValue, key string) (spent map[string]int64, revision uint64, err error) {
	entry, err := bucket.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return map[string]int64{}, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	stored := &storedv1.SpentTickets{}
	err = proto.Unmarshal(entry.Value(), stored)
	return stored.GetForgetTimes(), entry.Revision(), err
}
