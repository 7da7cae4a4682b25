package scheduler

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// fuse is a scheduler's connection to NATS, which breaks for good after a certain write.
type fuse struct {
	jetstream.JetStream

	// left counts the writes that are still let through, of those whose description has mark.
	mark  string
	left  atomic.Int32
	blown chan struct{}
}

func (f *fuse) wrote(description string) {
	if strings.Contains(description, f.mark) && f.left.Add(-1) == 0 {
		f.Conn().Close()
		close(f.blown)
	}
}

func (f *fuse) Publish(ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	defer f.wrote(subject + " " + string(data))
	return f.JetStream.Publish(ctx, subject, data, options...)
}

func (f *fuse) PublishMsg(ctx context.Context, message *nats.Msg, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	defer f.wrote(message.Subject + " " + string(message.Data))
	return f.JetStream.PublishMsg(ctx, message, options...)
}

func (f *fuse) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := f.JetStream.Stream(ctx, name)
	return fusedStream{stream, f}, err
}

type fusedStream struct {
	jetstream.Stream
	fuse *fuse
}

func (s fusedStream) Purge(ctx context.Context, options ...jetstream.StreamPurgeOpt) error {
	defer s.fuse.wrote("purge " + s.CachedInfo().Config.Name)
	return s.Stream.Purge(ctx, options...)
}

func TestASchedulerThatDiesAtAnyStageLosesNoTurnAndBlocksNobody(t *testing.T) {
	t.Parallel()
	// Each waits for a takeover, so all run at once, however few cores there are.
	var stages sync.WaitGroup
	for name, stage := range map[string]struct {
		mark string
		nth  int32
	}{
		"asked": {"slot.requested", 2}, "queued": {"runmesh.slots.", 2}, "granted": {"slot.granted", 2}, "recalled": {"agent.recalled", 2},
		"answered": {"agent.settled", 1}, "parts written": {"runmesh.conversations.", 1}, "saved": {`{"version":2`, 1},
		"swept": {"purge CONVERSATIONS", 1}, "given back": {"purge SLOTS", 1}, "released": {"slot.released", 1},
	} {
		stages.Go(func() { t.Run(name, func(t *testing.T) { dieAfter(t, stage.mark, stage.nth) }) })
	}
	stages.Wait()
}

func dieAfter(t *testing.T, mark string, nth int32) {
	f := surround(t)
	own, err := topology.Connect(t.Context(), f.NATS.URL(), f.Config, f.Log, f.NATS.Credentials())
	require.NoError(t, err)
	fuse := &fuse{JetStream: own, mark: mark, blown: make(chan struct{})}
	fuse.left.Store(nth)
	doomed := f.Node()
	doomed.JetStream, doomed.Log = fuse, slog.New(slog.DiscardHandler)
	stop := meshtest.Go(t, func(ctx context.Context) error {
		_ = Run(ctx, Config{Node: doomed, ModelGateway: f.broker, SandboxBroker: f.broker})
		return nil
	})
	f.connect(doomed)
	f.register(chatter + `steps: [{id: each, map: "${{ input }}", do: [` + fmt.Sprintf(chatStep, "item") + `]}]`)
	start := func(ctx context.Context, key string) (*runv1.StartRunResponse, error) {
		input := &corev1.Json{Text: jsontext.Of([]string{key + "1", key + "2"})}
		return f.StartRun(ctx, &runv1.StartRunRequest{Workflow: "chat", IdempotencyKey: key, Input: input})
	}
	alive, died := context.WithCancel(f.ctx)
	go func() {
		<-fuse.blown
		died()
	}()
	for _, key := range []string{"a", "b"} {
		_, _ = start(alive, key)
	}
	<-alive.Done()
	stop()

	f.boot(Config{})
	for _, key := range []string{"a", "b", "c"} {
		reply, err := start(f.ctx, key)
		require.NoError(t, err)
		require.Nil(t, f.wait(reply.GetRun().GetId()).GetError())
	}
	assert.ElementsMatch(t, []string{"a1", "a2", "b1", "b2", "c1", "c2"}, assertOneAtATime(t, f.history(6)))
}

// stall is a connection on which no conversation is ever stored.
type stall struct {
	jetstream.JetStream
}

func (s stall) PublishMsg(ctx context.Context, message *nats.Msg, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if strings.HasPrefix(message.Subject, "runmesh.conversations.") {
		<-ctx.Done()
	}
	return s.JetStream.PublishMsg(ctx, message, options...)
}

// leftUnsaved has a run that said "one" and whose save is still to do, under a scheduler that will not do it.
func leftUnsaved(t *testing.T) *surrounded {
	f := newSurrounded(t)
	direct := f.JetStream
	f.JetStream = stall{direct}
	f.boot(Config{})
	f.register(chatter + "steps: [" + fmt.Sprintf(chatStep, "input") + "]\noutput: ${{ steps.a.text }}")
	f.wait(f.say("one"))
	f.stop()
	f.JetStream = direct
	f.boot(Config{Selective: true})
	return f
}

func TestTheNextRunStoresWhatTheLastHasNot(t *testing.T) {
	f := leftUnsaved(t)
	assert.Equal(t, `"heard 3"`, f.answer(f.say("two")))
}

func TestAReaderSeesAStepThatHasEndedBeforeItsSave(t *testing.T) {
	assert.Equal(t, []string{"one"}, assertOneAtATime(t, leftUnsaved(t).history(1)))
}
