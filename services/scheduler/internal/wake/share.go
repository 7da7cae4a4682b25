package wake

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/runmesh/runmesh/services/internal/topology"
)

// announceEvery is how often a scheduler says that it is there.
const announceEvery = 400 * time.Millisecond

// share calls ask with the partitions that fall to this scheduler, whenever those may have changed,
// until ctx ends. It only spreads the load: JetStream pins each partition to one of those who ask for it.
func (s *Source) share(ctx context.Context, ask func(ours func(partition int) bool)) error {
	conn, self, heard := s.js.Conn(), rand.Text(), make(chan *nats.Msg, 256)
	subscription, err := conn.ChanSubscribe(topology.SchedulersSubject, heard)
	if err != nil {
		return err
	}
	announce := func(word string) { _ = conn.Publish(topology.SchedulersSubject, []byte(word+self)) }
	defer func() { _ = subscription.Unsubscribe() }()
	defer announce(leaving)

	// silence counts ticks, so that a pause of this process does not make the others look dead.
	silence, patience := map[string]int{self: 0}, int(s.options.Ownership/announceEvery)-1
	ticker := time.NewTicker(announceEvery)
	defer ticker.Stop()
	for announce(present); ; {
		all := slices.Sorted(maps.Keys(silence))
		ask(func(partition int) bool { return all[partition%len(all)] == self })
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
			announce(present)
			for id := range silence {
				if silence[id]++; silence[id] >= patience && id != self {
					delete(silence, id)
				}
			}
		case message := <-heard:
			word, id := string(message.Data[:min(1, len(message.Data))]), string(message.Data[min(1, len(message.Data)):])
			_, known := silence[id]
			if silence[id] = 0; word == leaving && id != self {
				delete(silence, id)
			} else if !known {
				announce(present)
			}
		}
	}
}

// The first byte of an announcement, before the scheduler's id.
const present, leaving = "+", "-"
