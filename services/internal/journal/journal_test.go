package journal_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

func open(t *testing.T, js jetstream.JetStream) *journal.Journal {
	j, err := journal.Open(t.Context(), js)
	require.NoError(t, err)
	return j
}

// add appends one event for each step's name.
func add(ctx context.Context, j *journal.Journal, tail *journal.Commit, steps ...string) (*journal.Commit, error) {
	run := &runv1.Run{Id: "run_1"}
	if tail != nil {
		run.LastSeq = tail.LastSeq()
	}
	var events []*eventv1.Event
	for _, step := range steps {
		run.LastSeq++
		events = append(events, &eventv1.Event{Tenant: "acme", Seq: new(run.GetLastSeq()), Step: step})
	}
	return j.Append(ctx, tail, run, events)
}

func mustAdd(t *testing.T, j *journal.Journal, tail *journal.Commit, steps ...string) *journal.Commit {
	commit, err := add(t.Context(), j, tail, steps...)
	require.NoError(t, err)
	return commit
}

func read(t *testing.T, j *journal.Journal, afterSeq int64) ([]string, error) {
	tail, err := j.Tail(t.Context(), "acme", "run_1")
	if err != nil {
		return nil, err
	}
	steps := []string{}
	for event, err := range j.Read(t.Context(), tail, afterSeq) {
		if err != nil {
			return steps, err
		}
		steps = append(steps, event.GetStep())
	}
	return steps, nil
}

func TestARunReadsBackFromAnyEvent(t *testing.T) {
	j := open(t, meshtest.New(t).JetStream)
	all := []string{"a", "b", "c", strings.Repeat("large", 1<<19), "e"}
	large := mustAdd(t, j, mustAdd(t, j, nil, all[:2]...), all[2:4]...)
	mustAdd(t, j, large, all[4])
	assert.Less(t, proto.Size(large.Commit), 1000, "a large commit's events belong in the blob store")

	for after := range len(all) + 2 {
		steps, err := read(t, j, int64(after))
		require.NoError(t, err)
		assert.Equal(t, all[min(after, len(all)):], steps)
	}
}

func TestARunIsFoundOnlyByItsOwnTenantAndID(t *testing.T) {
	j := open(t, meshtest.New(t).JetStream)
	mustAdd(t, j, nil, "a")
	for _, name := range [][2]string{{"other", "run_1"}, {"acme", "*"}, {"acme", ">"}, {"acme", "run 1"}, {"acme", ""}} {
		_, err := j.Tail(t.Context(), name[0], name[1])
		assert.Equal(t, codes.NotFound, status.Code(err), name)
	}
}

func TestOfManyWritersOneWins(t *testing.T) {
	j := open(t, meshtest.New(t).JetStream)
	for _, tail := range []func() *journal.Commit{
		func() *journal.Commit { return nil },
		func() *journal.Commit { tail, _ := j.Tail(t.Context(), "acme", "run_1"); return tail },
	} {
		var writers sync.WaitGroup
		var wins atomic.Int32
		from := tail()
		for range 8 {
			writers.Go(func() {
				if _, err := add(t.Context(), j, from, "a"); err == nil {
					wins.Add(1)
				} else {
					assert.ErrorIs(t, err, journal.ErrConflict)
				}
			})
		}
		writers.Wait()
		assert.Equal(t, int32(1), wins.Load())
	}
}

// deaf loses the acknowledgement of its first publish, after letting others append.
type deaf struct {
	jetstream.JetStream
	meanwhile func()
	once      sync.Once
}

func (d *deaf) PublishMsg(ctx context.Context, message *nats.Msg, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	ack, err := d.JetStream.PublishMsg(ctx, message, options...)
	d.once.Do(func() {
		d.meanwhile()
		ack, err = nil, nats.ErrTimeout
	})
	return ack, err
}

func TestAWriterFindsItsCommitAfterALostAcknowledgement(t *testing.T) {
	js := meshtest.New(t).JetStream
	j := open(t, js)
	first := mustAdd(t, j, nil, "a")
	mine := mustAdd(t, open(t, &deaf{JetStream: js, meanwhile: func() {
		tail, err := j.Tail(t.Context(), "acme", "run_1")
		require.NoError(t, err)
		mustAdd(t, j, tail, "theirs")
	}}), first, "mine")

	assert.Equal(t, first.Sequence+1, mine.Sequence)
	steps, err := read(t, j, 0)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "mine", "theirs"}, steps)
}

func TestADamagedCommitDoesNotStopAFollower(t *testing.T) {
	js := meshtest.New(t).JetStream
	j := open(t, js)
	_, err := js.Publish(t.Context(), topology.JournalSubject("acme", "run_2"), []byte("damaged"))
	require.NoError(t, err)
	mustAdd(t, j, nil, "a")

	var seen []codes.Code
	err = j.Follow(t.Context(), 0, func(commit *journal.Commit) error {
		_, err := j.Events(t.Context(), commit)
		if seen = append(seen, status.Code(err)); len(seen) == 2 {
			return io.EOF
		}
		return nil
	})
	require.ErrorIs(t, err, io.EOF)
	assert.Equal(t, []codes.Code{codes.DataLoss, codes.OK}, seen)
}

func TestAChangedCommitIsRefused(t *testing.T) {
	for want, change := range map[string]func(*journal.Commit){
		"its events do not match its hash":     func(c *journal.Commit) { c.GetEvents().Events[0] = nil },
		"it does not follow the commit before": func(c *journal.Commit) { c.Previous++ },
		"it does not match its hash":           func(c *journal.Commit) { c.Summary = nil },
		"this build reads up to 1":             func(c *journal.Commit) { c.Format++ },
	} {
		js := meshtest.New(t).JetStream
		j := open(t, js)
		second := mustAdd(t, j, mustAdd(t, j, nil, "a"), "b")
		change(second)
		data, err := proto.Marshal(second.Commit)
		require.NoError(t, err)
		_, err = js.Publish(t.Context(), topology.JournalSubject("acme", "run_1"), data)
		require.NoError(t, err)

		_, err = read(t, j, 0)
		assert.ErrorContains(t, err, want)
	}
}

func TestCommitsThatComeTogetherShareABatchAndKeepTheirFences(t *testing.T) {
	js := meshtest.New(t).JetStream
	j := open(t, js)
	const runs, passes, rivals = 60, 5, 2
	var writers sync.WaitGroup
	for r := range runs {
		writers.Go(func() {
			id := fmt.Sprint("run_", r)
			var tail *journal.Commit
			for seq := int64(1); seq <= passes; seq++ {
				// One run in ten has two writers for each place.
				won := make(chan *journal.Commit, rivals)
				var racing sync.WaitGroup
				for range 1 + (r+1)%10/9 {
					racing.Go(func() {
						commit, err := j.Append(t.Context(), tail, &runv1.Run{Id: id, LastSeq: seq}, []*eventv1.Event{{Tenant: "acme", Seq: &seq}})
						if !errors.Is(err, journal.ErrConflict) && assert.NoError(t, err) {
							won <- commit
						}
					})
				}
				if racing.Wait(); !assert.Len(t, won, 1) {
					return
				}
				tail = <-won
				stored, err := j.At(t.Context(), tail.Sequence)
				assert.NoError(t, err)
				assert.Equal(t, tail.GetHash(), stored.GetHash())
			}
		})
	}
	writers.Wait()

	stream, err := js.Stream(t.Context(), topology.JournalStream)
	require.NoError(t, err)
	require.EqualValues(t, runs*passes, stream.CachedInfo().State.Msgs)
	batched := 0
	for sequence := range uint64(runs * passes) {
		message, err := stream.GetMsg(t.Context(), sequence+1)
		require.NoError(t, err)
		batched += len(message.Header.Values(topology.BatchHeader))
	}
	assert.Positive(t, batched)
}
