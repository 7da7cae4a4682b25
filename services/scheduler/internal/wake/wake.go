// Package wake tells a scheduler which runs to look at.
//
// The journal is its own outbox: each commit is delivered to the scheduler that owns its partition,
// and delivered again, to whoever owns it by then, until it is acknowledged. A timer that fires is
// delivered in the same way. Ownership is only routing; the journal's fence is the safety.
package wake

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/runmesh/runmesh/services/internal/topology"
)

// Options tune how soon another scheduler takes over.
type Options struct {
	// Patience is how long a silent scheduler keeps a wake.
	Patience time.Duration
	// Ownership is how long a silent scheduler keeps a partition, and must be over a second. With 0
	// nobody owns one, and each wake goes to any scheduler.
	Ownership time.Duration
}

// Source delivers wakes, and keeps alive those that have not been settled.
type Source struct {
	js      jetstream.JetStream
	options Options

	mu   sync.Mutex
	held map[jetstream.Msg]struct{}
}

// NewSource returns a source that does nothing until Deliver and KeepAlive run.
func NewSource(js jetstream.JetStream, options Options) *Source {
	return &Source{js: js, options: options, held: map[jetstream.Msg]struct{}{}}
}

const ownersGroup = "owners"

// Deliver hands each wake to handle, which must not block, until ctx ends or a consumer fails.
func (s *Source) Deliver(ctx context.Context, handle func(*Wake)) error {
	group, ctx := errgroup.WithContext(ctx)
	var quit [topology.Partitions]context.CancelFunc
	ask := func(ours func(int) bool) {
		for partition := range quit {
			switch {
			case ours(partition) && quit[partition] == nil:
				var asking context.Context
				asking, quit[partition] = context.WithCancel(ctx)
				group.Go(func() error { return s.consumePartition(asking, partition, handle) })
			case !ours(partition) && quit[partition] != nil:
				quit[partition]()
				quit[partition] = nil
			}
		}
	}
	if s.options.Ownership > 0 {
		group.Go(func() error { return s.share(ctx, ask) })
	} else {
		ask(func(int) bool { return true })
	}
	group.Go(func() error {
		return s.consume(ctx, topology.TimersStream, s.consumer("wake", topology.DueTimerSubjects), handle)
	})
	return group.Wait()
}

// consumePartition returns nil once ctx has ended.
func (s *Source) consumePartition(ctx context.Context, partition int, handle func(*Wake)) error {
	consumer := s.consumer(fmt.Sprintf("wake-%d", partition), topology.PartitionSubjects(partition))
	if s.options.Ownership > 0 {
		consumer.PriorityPolicy, consumer.PriorityGroups, consumer.PinnedTTL = jetstream.PriorityPolicyPinned, []string{ownersGroup}, s.options.Ownership
	}
	if err := s.consume(ctx, topology.JournalStream, consumer, handle); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *Source) consumer(name, subjects string) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{Durable: name, FilterSubject: subjects, HeadersOnly: true, AckWait: s.options.Patience, MaxAckPending: -1}
}

func (s *Source) consume(ctx context.Context, stream string, config jetstream.ConsumerConfig, handle func(*Wake)) error {
	consumer, err := s.js.CreateOrUpdateConsumer(ctx, stream, config)
	if err != nil {
		return fmt.Errorf("creating the consumer %s: %w", config.Durable, err)
	}
	// Each new request for messages is what keeps a partition ours.
	options := []jetstream.PullConsumeOpt{jetstream.PullExpiry(time.Second)}
	if len(config.PriorityGroups) > 0 {
		options = append(options, jetstream.PullPriorityGroup(ownersGroup))
	}
	var pin atomic.Value
	consuming, err := consumer.Consume(func(message jetstream.Msg) {
		pin.Store(message.Headers().Get("Nats-Pin-Id"))
		if wake, err := s.hold(message); err == nil {
			handle(wake)
		}
	}, options...)
	if err != nil {
		return fmt.Errorf("reading the consumer %s: %w", config.Durable, err)
	}
	closed := consuming.Closed()
	defer context.AfterFunc(ctx, consuming.Stop)()
	<-closed
	if id, _ := pin.Load().(string); id != "" {
		s.resign(context.WithoutCancel(ctx), consumer, id)
	}
	return fmt.Errorf("the consumer %s stopped", config.Durable)
}

// resign frees a partition that is still ours, so that the next owner need not wait for it.
func (s *Source) resign(ctx context.Context, consumer jetstream.Consumer, pin string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	info, err := consumer.Info(ctx)
	if err != nil || len(info.PriorityGroups) == 0 || info.PriorityGroups[0].PinnedClientID != pin {
		return
	}
	if stream, err := s.js.Stream(ctx, info.Stream); err == nil {
		_ = stream.UnpinConsumer(ctx, info.Name, ownersGroup)
	}
}

func (s *Source) hold(message jetstream.Msg) (*Wake, error) {
	metadata, err := message.Metadata()
	if err != nil {
		return nil, err
	}
	wake := &Wake{source: s, message: message, deliveries: metadata.NumDelivered}
	wake.Tenant, wake.Run = topology.RunOf(message.Subject())
	if metadata.Stream == topology.JournalStream {
		wake.Commit = metadata.Sequence.Stream
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[message] = struct{}{}
	return wake, nil
}

// KeepAlive keeps the wakes that are held from being delivered again, until ctx ends.
func (s *Source) KeepAlive(ctx context.Context) {
	ticker := time.NewTicker(s.options.Patience / 3)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		s.mu.Lock()
		held := slices.Collect(maps.Keys(s.held))
		s.mu.Unlock()
		for _, message := range held {
			_ = message.InProgress()
		}
	}
}

// sinceHeader has the stream sequence of the commit that a timer was armed for.
const sinceHeader = "Runmesh-Since"

// Arm has a run woken up to a second before a time, in place of any timer that it had.
func (s *Source) Arm(ctx context.Context, tenant, run string, commit uint64, at time.Time) error {
	armed, due := topology.TimerSubjects(tenant, run)
	timer := &nats.Msg{Subject: armed, Header: nats.Header{sinceHeader: {strconv.FormatUint(commit, 10)}}}
	if _, err := s.js.PublishMsg(ctx, timer, jetstream.WithScheduleAt(at), jetstream.WithScheduleTarget(due)); err != nil {
		return fmt.Errorf("arming a timer: %w", err)
	}
	return nil
}

// Disarm drops a run's timer. One that stays only wakes the run for nothing, so this cannot fail.
func (s *Source) Disarm(ctx context.Context, tenant, run string) {
	armed, _ := topology.TimerSubjects(tenant, run)
	if stream, err := s.js.Stream(ctx, topology.TimersStream); err == nil {
		_ = stream.Purge(ctx, jetstream.WithPurgeSubject(armed))
	}
}

// Wake is a reason to look at a run. Its holder settles it with one call to a method below.
// None of them reports an error, because a wake whose answer is lost simply comes again.
type Wake struct {
	Tenant string
	Run    string
	// Commit is the stream sequence of the commit that it stands for, or 0 for a timer.
	Commit uint64

	source     *Source
	message    jetstream.Msg
	deliveries uint64
}

// Since returns the stream sequence of a commit that the run is known to have.
func (w *Wake) Since() uint64 {
	armedFor, _ := strconv.ParseUint(w.message.Headers().Get(sinceHeader), 10, 64)
	return max(w.Commit, armedFor)
}

// Ack says that all which follows from the wake is durable.
func (w *Wake) Ack() { _ = w.letGo().Ack() }

// Yield gives the wake to another scheduler at once.
func (w *Wake) Yield() { _ = w.letGo().Nak() }

// Postpone has the wake come again in a second.
func (w *Wake) Postpone() { _ = w.letGo().NakWithDelay(time.Second) }

// Retry has the wake come again after a pause that grows with each failure, up to half a minute.
func (w *Wake) Retry() {
	_ = w.letGo().NakWithDelay(min(100*time.Millisecond<<min(w.deliveries, 10), 30*time.Second))
}

func (w *Wake) letGo() jetstream.Msg {
	w.source.mu.Lock()
	defer w.source.mu.Unlock()
	delete(w.source.held, w.message)
	return w.message
}
