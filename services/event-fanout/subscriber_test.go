package eventfanout

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/apijson"
	"github.com/runmesh/runmesh/pkg/subscriber"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/topology"
)

func (f fanout) credentials(name string) *eventv1.NatsCredentials {
	reply, err := f.IssueNatsCredentials(f.mesh.ctx, &eventv1.IssueNatsCredentialsRequest{Name: name})
	require.NoError(f.mesh.t, err)
	return reply.GetCredentials()
}

// subscribe runs a subscriber until it has handled count events, and returns them as "RUN/SEQ".
func (m *mesh) subscribe(credentials *eventv1.NatsCredentials, options subscriber.Options, count int) string {
	m.t.Helper()
	ctx, stop := context.WithCancel(m.ctx)
	defer stop()
	var got []string
	require.NoError(m.t, subscriber.Run(ctx, credentials, options, func(_ context.Context, e *eventv1.Event) error {
		if got = append(got, fmt.Sprint(e.GetRunId(), "/", e.GetSeq())); len(got) == count {
			stop()
		}
		return nil
	}))
	return strings.Join(got, " ")
}

func TestARestartedSubscriberGetsItsTenantsEventsOnce(t *testing.T) {
	m := newMesh(t)
	credentials := m.startFanout().credentials("audit")
	a := m.startRun("a")
	m.startRunOf("other", "triage", "theirs")
	m.startRun("b")
	a.steps(1)
	assert.Equal(t, "a/1 b/1 a/2", m.subscribe(credentials, subscriber.Options{}, 3))
	a.end()
	assert.Equal(t, "a/3 a/4", m.subscribe(credentials, subscriber.Options{}, 2))
}

func TestASubscriberIsNarrowedByItsOptions(t *testing.T) {
	m := newMesh(t)
	f := m.startFanout()
	m.startRunOf("default", "triage", "a").steps(1)
	m.startRunOf("default", "report", "b").steps(1)
	assert.Equal(t, "b/1 b/2", m.subscribe(f.credentials("one"), subscriber.Options{Workflow: "report"}, 2))
	assert.Equal(t, "b/2 b/3", m.subscribe(f.credentials("two"), subscriber.Options{Run: "b", Type: "step.*"}, 2))
	assert.Equal(t, "a/3 b/3", m.subscribe(f.credentials("three"), subscriber.Options{Type: "step.completed"}, 2))
}

func TestAnEventThatWasNotAcknowledgedComesFirstNextTime(t *testing.T) {
	m := newMesh(t)
	credentials := m.startFanout().credentials("audit")
	m.startRun("a").steps(2)
	refused := errors.New("the database is away")
	err := subscriber.Run(m.ctx, credentials, subscriber.Options{}, func(_ context.Context, e *eventv1.Event) error {
		if e.GetSeq() == 2 {
			return refused
		}
		return nil
	})
	require.ErrorIs(t, err, refused)
	assert.Equal(t, "a/2", m.subscribe(credentials, subscriber.Options{}, 1))

	// To NATS, a subscriber that crashed is one that took an event and said no more.
	consumer, err := m.JetStream.Consumer(m.ctx, credentials.GetStream(), credentials.GetConsumer())
	require.NoError(t, err)
	_, err = consumer.Next(jetstream.FetchContext(m.ctx))
	require.NoError(t, err)
	assert.Equal(t, "a/3 a/4 a/5", m.subscribe(credentials, subscriber.Options{RedeliverAfter: 100 * time.Millisecond}, 3))
}

func TestCredentialsReachNothingButTheirTenantsEvents(t *testing.T) {
	m := newMesh(t)
	f := m.startFanout()
	credentials := f.credentials("audit")
	refusals := make(chan error, 1)
	conn, err := nats.Connect(credentials.GetUrl(),
		nats.UserInfo(credentials.GetUser(), credentials.GetPassword()), nats.CustomInboxPrefix(credentials.GetInboxPrefix()),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err }))
	require.NoError(t, err)
	defer conn.Close()
	expectRefusal := func(subject string) {
		select {
		case err := <-refusals:
			require.ErrorIs(t, err, nats.ErrPermissionViolation)
			require.ErrorContains(t, err, subject)
		case <-m.ctx.Done():
			require.Fail(t, "not refused", subject)
		}
	}

	theirs := topology.Subscriber{Tenant: "other", Name: "audit"}
	for _, subject := range []string{"runmesh.journal.>", theirs.Subjects(), "runmesh.deltas.>", "_INBOX.>"} {
		_, err := conn.SubscribeSync(subject)
		require.NoError(t, err)
		expectRefusal(subject)
	}
	for _, subject := range []string{
		"$JS.API.CONSUMER.CREATE.JOURNAL." + credentials.GetConsumer(),
		"$JS.API.CONSUMER.CREATE.EVENTS." + credentials.GetConsumer(),
		"$JS.API.CONSUMER.CREATE.EVENTS." + credentials.GetConsumer() + "." + theirs.Subjects(),
		"$JS.API.CONSUMER.MSG.NEXT.EVENTS." + theirs.Consumer(),
		"$JS.API.STREAM.MSG.GET.JOURNAL",
		"$JS.API.STREAM.MSG.GET.EVENTS",
		topology.JournalSubject("default", "a"),
		topology.EventSubject("default", "triage", "a", "run.started"),
	} {
		require.NoError(t, conn.Publish(subject, nil))
		expectRefusal(subject)
	}

	_, err = f.IssueNatsCredentials(m.ctx, &eventv1.IssueNatsCredentialsRequest{Name: "a.b"})
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
}

func TestCredentialsLeaveOutTheMeshsOwnLogin(t *testing.T) {
	m := newMesh(t)
	var err error
	m.JetStream, err = topology.Connect(m.ctx, m.urlWithLogin(), m.Config, m.Log)
	require.NoError(t, err)
	t.Cleanup(m.JetStream.Conn().Close)
	assert.Equal(t, m.NATS.URL(), m.startFanout().credentials("audit").GetUrl())
}

func TestTheExampleSubscriberGoesOnWhereItWasStopped(t *testing.T) {
	binary, file := filepath.Join(t.TempDir(), "subscriber"), filepath.Join(t.TempDir(), "creds.json")
	meshtest.Build(t, "../../examples/subscriber", binary)
	m := newMesh(t)
	credentials, err := apijson.Marshal(m.startFanout().credentials("example"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(file, credentials, 0o600))

	expectLines := func(lines ...string) {
		example := exec.CommandContext(m.ctx, binary, file)
		example.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
		example.Stderr = t.Output()
		stdout, err := example.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, example.Start())
		printed := bufio.NewScanner(stdout)
		for _, line := range lines {
			require.True(t, printed.Scan())
			assert.Equal(t, line, strings.TrimSpace(printed.Text()))
		}
		require.NoError(t, example.Process.Signal(os.Interrupt))
		require.NoError(t, example.Wait())
	}
	r := m.startRun("a")
	r.steps(1)
	expectLines("triage a 1 run.started", "triage a 2 step.started", "triage a 3 step.completed")
	r.end()
	expectLines("triage a 4 run.completed")
}
