package eventfanout

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// natsVariable makes the test binary run a fanout, so that a test has a process to kill.
const natsVariable = "TEST_FANOUT_NATS"

func TestMain(m *testing.M) {
	if url := os.Getenv(natsVariable); url != "" {
		fmt.Fprintln(os.Stderr, runAlone(url))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func runAlone(url string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	n := &node.Node{Config: config.Default(), Identity: meshtest.Identity, Log: slog.Default()}
	if n.Keys, err = auth.NewKeyring(meshtest.Token, meshtest.Secret); err != nil {
		return err
	}
	if n.JetStream, err = topology.Connect(ctx, url, n.Config, n.Log); err != nil {
		return err
	}
	if n.Listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	return Run(ctx, Config{Node: n})
}

func (m *mesh) urlWithLogin() string {
	var login nats.Options
	require.NoError(m.t, m.NATS.Credentials()(&login))
	return fmt.Sprintf("nats://%s:%s@%s", login.User, login.Password, m.JetStream.Conn().ConnectedAddr())
}

func (m *mesh) startFanoutProcess() (kill func()) {
	process := exec.CommandContext(m.ctx, os.Args[0])
	process.Env = append(os.Environ(), natsVariable+"="+m.urlWithLogin())
	process.Stderr = m.t.Output()
	require.NoError(m.t, process.Start())
	return func() {
		require.NoError(m.t, process.Process.Kill())
		require.ErrorContains(m.t, process.Wait(), "killed")
	}
}

func (m *mesh) events() jetstream.Stream {
	stream, err := m.JetStream.Stream(m.ctx, topology.EventsStream)
	require.NoError(m.t, err)
	return stream
}

func (m *mesh) exportedCount() int64 {
	return int64(m.events().CachedInfo().State.LastSeq)
}

// exported waits for the messages of EVENTS from one sequence up to another.
func (m *mesh) exported(from, to int64) []*eventv1.Event {
	m.t.Helper()
	consumer, err := m.events().OrderedConsumer(m.ctx, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: uint64(from),
	})
	require.NoError(m.t, err)
	messages, err := consumer.Messages()
	require.NoError(m.t, err)
	defer messages.Stop()
	var events []*eventv1.Event
	for range to - from + 1 {
		message, err := messages.Next(jetstream.NextContext(m.ctx))
		require.NoError(m.t, err)
		e := &eventv1.Event{}
		require.NoError(m.t, proto.Unmarshal(message.Data(), e))
		require.Equal(m.t, fmt.Sprintf("runmesh.events.v1.%s.%s.%s.%s", e.GetTenant(), e.GetWorkflow(), e.GetRunId(), e.GetType()), message.Subject())
		events = append(events, e)
	}
	return events
}

// assertExported checks that from a sequence on, EVENTS holds the rest of a run and nothing else.
func (m *mesh) assertExported(from int64, r *run, firstSeq int64) {
	m.t.Helper()
	to := from + r.last - firstSeq
	require.Equal(m.t, to, m.exportedCount())
	for i, e := range m.exported(from, to) {
		require.Equal(m.t, firstSeq+int64(i), e.GetSeq())
	}
}

// wideSteps commits many events at a time, so that an interruption is likely to split a commit.
func (r *run) wideSteps(commits int) {
	for range commits {
		events := make([]*eventv1.Event, 70)
		for i := range events {
			events[i] = stepCompleted(1)
		}
		r.commit(events...)
	}
}

func TestAShutdownPublishesWhatIsCommitted(t *testing.T) {
	m := newMesh(t)
	r := m.startRun("a")
	r.wideSteps(5)
	m.startFanout().stop()
	m.assertExported(1, r, 1)
}

func TestEventsIsExactAfterKills(t *testing.T) {
	m := newMesh(t)
	r := m.startRun("a")
	for range 4 {
		next := m.exportedCount() + 1
		r.wideSteps(6)
		kill := m.startFanoutProcess()
		m.exported(next, next)
		kill()
		t.Logf("killed at %d of %d events", m.exportedCount(), r.last)
	}
	m.startFanout().stop()
	m.assertExported(1, r, 1)
}

func TestEventsIsExactWithSeveralFanouts(t *testing.T) {
	m := newMesh(t)
	r := m.startRun("a")
	r.wideSteps(5)
	first, second, third := m.startFanout(), m.startFanout(), m.startFanout()
	r.steps(50)
	first.stop()
	r.steps(50)
	m.exported(r.last, r.last)
	second.stop()
	third.stop()
	m.assertExported(1, r, 1)
}

func TestAnEmptiedStreamGetsNothingTwice(t *testing.T) {
	// After a kill the cursor is older than the last publish, or was never written.
	for _, cursor := range []string{"current", "old", "missing"} {
		t.Run(cursor, func(t *testing.T) {
			m := newMesh(t)
			cursors, err := m.JetStream.KeyValue(m.ctx, topology.CursorsBucket)
			require.NoError(t, err)
			r := m.startRun("a")
			m.startFanout().stop()
			old, err := cursors.Get(m.ctx, "events")
			require.NoError(t, err)
			r.steps(3)
			m.startFanout().stop()

			require.NoError(t, m.events().Purge(m.ctx))
			switch cursor {
			case "old":
				_, err = cursors.Put(m.ctx, "events", old.Value())
			case "missing":
				err = cursors.Delete(m.ctx, "events")
			}
			require.NoError(t, err)
			r.steps(2)
			m.startFanout().stop()
			m.assertExported(8, r, 8)
		})
	}
}

func TestADeletedStreamIsRebuiltFromTheJournal(t *testing.T) {
	m := newMesh(t)
	r := m.startRun("a")
	r.steps(3)
	m.startFanout().stop()
	require.NoError(t, m.JetStream.DeleteStream(m.ctx, topology.EventsStream))
	require.NoError(t, topology.Ensure(m.ctx, m.JetStream, m.Config))
	m.startFanout().stop()
	m.assertExported(1, r, 1)
}

func TestANewJournalIsPublishedFromItsBeginning(t *testing.T) {
	m := newMesh(t)
	m.startRun("old").steps(3)
	m.startFanout().stop()
	require.NoError(t, m.JetStream.DeleteStream(m.ctx, topology.JournalStream))
	require.NoError(t, topology.Ensure(m.ctx, m.JetStream, m.Config))
	r := m.startRun("new")
	r.steps(1)
	m.startFanout().stop()
	m.assertExported(8, r, 1)
}

func TestADamagedCommitHoldsBackNoOtherRun(t *testing.T) {
	m := newMesh(t)
	damaged := m.startRun("damaged").tail
	damaged.Hash = []byte("wrong")
	data, err := proto.Marshal(damaged.Commit)
	require.NoError(t, err)
	_, err = m.JetStream.Publish(m.ctx, topology.JournalSubject("default", "damaged"), data)
	require.NoError(t, err)
	m.startRun("sound")
	m.startFanout().stop()
	assert.EqualValues(t, 2, m.exportedCount())
	assert.Equal(t, "sound", m.exported(2, 2)[0].GetRunId())
}
