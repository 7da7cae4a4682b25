package eventfanout

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	"github.com/runmesh/runmesh/pkg/subscriber"
	"github.com/runmesh/runmesh/services/internal/apikey"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// reader is a subscriber that uses NATS directly, on a mesh where its tenant and another have events.
type reader struct {
	*eventv1.NatsCredentials
	mesh     *mesh
	conn     *nats.Conn
	js       jetstream.JetStream
	refusals chan error
}

// onEachNATS runs a test on the embedded server, and on one with the config that the docs give.
func onEachNATS(t *testing.T, test func(*testing.T, reader)) {
	t.Run("embedded", func(t *testing.T) { test(t, newReader(newMesh(t))) })
	t.Run("outside", func(t *testing.T) {
		m := newMesh(t)
		m.moveToDocumentedNATS()
		test(t, newReader(m))
	})
}

func (m *mesh) moveToDocumentedNATS() {
	page, err := os.ReadFile("../../docs/events.md")
	require.NoError(m.t, err)
	text := regexp.MustCompile("(?s)# nats.conf\n.*?\n}\n").FindString(string(page))
	text = strings.NewReplacer("THE MESH'S OWN", "own", "FROM creds.json", m.Keys.SubscriberPassword("subscriber.default.audit", "")).Replace(text)
	path := filepath.Join(m.t.TempDir(), "nats.conf")
	require.NoError(m.t, os.WriteFile(path, []byte(text), 0o600))
	options, err := server.ProcessConfigFile(path)
	require.NoError(m.t, err)
	options.Host, options.Port, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	options.JetStream, options.StoreDir = true, m.t.TempDir()
	outside, err := server.NewServer(options)
	require.NoError(m.t, err)
	outside.Start()
	m.t.Cleanup(outside.Shutdown)
	require.True(m.t, outside.ReadyForConnections(patience))

	m.JetStream, err = topology.Connect(m.ctx, outside.ClientURL(), m.Config, m.Log, nats.UserInfo("runmesh", "own"))
	require.NoError(m.t, err)
	m.t.Cleanup(m.JetStream.Conn().Close)
	m.journal, err = journal.Open(m.ctx, m.JetStream)
	require.NoError(m.t, err)
}

func newReader(m *mesh) reader {
	r := reader{NatsCredentials: m.startFanout().credentials("audit"), mesh: m, refusals: make(chan error, 100)}
	m.startRunOf("other", "triage", "theirs")
	m.startRun("ours").steps(2)
	require.Equal(m.t, "ours/1", m.subscribe(r.NatsCredentials, subscriber.Options{}, 1))
	var err error
	r.conn, err = nats.Connect(r.GetUrl(), nats.UserInfo(r.GetUser(), r.GetPassword()), nats.CustomInboxPrefix(r.GetInboxPrefix()),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { r.refusals <- err }))
	require.NoError(m.t, err)
	m.t.Cleanup(r.conn.Close)
	r.js, err = jetstream.New(r.conn)
	require.NoError(m.t, err)
	require.NoError(m.t, r.js.DeleteConsumer(m.ctx, r.GetStream(), r.GetConsumer()))
	return r
}

// create sends a consumer's config on the one subject that the reader may, and returns the answer.
func (r reader) create(config string) string {
	body := fmt.Sprintf(`{"stream_name": "EVENTS", "config": {"ack_policy": "explicit", %s}}`, config)
	reply, err := r.conn.RequestWithContext(r.mesh.ctx, topology.ConsumerCreate+r.GetConsumer()+"."+r.GetSubject(), []byte(body))
	require.NoError(r.mesh.t, err)
	return string(reply.Data)
}

const ownConsumer = `"durable_name": "default+audit", "filter_subject": "runmesh.events.v1.default.>"`

func TestAConsumerIsOnlyWhatItsSubjectSays(t *testing.T) {
	onEachNATS(t, func(t *testing.T, r reader) {
		for config, why := range map[string]string{
			ownConsumer + `, "deliver_subject": "` + topology.JournalSubject("other", "theirs") + `"`: "must be a pull consumer",
			ownConsumer + `, "DELIVER_SUBJECT": "$KV.runmesh-cursors.a"`:                              "must be a pull consumer",
			ownConsumer + `, "filter_subjects": ["runmesh.events.v1.other.>"]`:                        "multiple",
			`"durable_name": "default+audit", "filter_subject": "runmesh.events.v1.other.>"`:          "did not match",
			`"durable_name": "default+audit"`:                                                         "did not match",
			`"durable_name": "other+audit", "filter_subject": "runmesh.events.v1.default.>"`:          "does not match",
			`"durable_name": 1`: "cannot be read",
		} {
			assert.Regexp(t, `"error":.*`+why, r.create(config), config)
		}
		assert.NotRegexp(t, "error|direct|sourcing", r.create(ownConsumer+`, "direct": true, "sourcing": true`))
	})
}

func TestNoReplyReachesTheMeshsSubjects(t *testing.T) {
	onEachNATS(t, func(t *testing.T, r reader) {
		ctx, own := r.mesh.ctx, r.mesh.JetStream.Conn()
		require.NotContains(t, r.create(ownConsumer), "error")
		consumer, err := r.js.Consumer(ctx, r.GetStream(), r.GetConsumer())
		require.NoError(t, err)

		for _, subject := range []string{
			topology.JournalSubject("other", "idle"), topology.EventSubject("other", "triage", "idle", "run.failed"),
			"$KV." + topology.WorkflowsBucket + ".other.idle", topology.DeltaSubject("other", "idle"),
		} {
			written, err := own.SubscribeSync(subject)
			require.NoError(t, err)
			require.NoError(t, own.Flush())
			require.NoError(t, r.conn.PublishRequest(topology.ConsumerNext+r.GetConsumer(), subject, []byte(`{"batch": 1, "no_wait": true}`)))
			require.NoError(t, r.conn.PublishRequest(topology.ConsumerInfo+r.GetConsumer(), subject, nil))
			require.NoError(t, r.conn.PublishRequest(topology.ConsumerCreate+r.GetConsumer()+"."+r.GetSubject(), subject, nil))
			// Each of these is answered after the request of its kind above.
			r.create("")
			_, err = consumer.Info(ctx)
			require.NoError(t, err)
			batch, err := consumer.FetchNoWait(1)
			require.NoError(t, err)
			<-batch.Messages()
			require.NoError(t, own.Flush())
			count, _, err := written.Pending()
			require.NoError(t, err)
			assert.Zero(t, count, subject)
		}
	})
}

func TestNoOtherConsumerOrStreamCanBeAsked(t *testing.T) {
	onEachNATS(t, func(t *testing.T, r reader) {
		for _, subject := range []string{
			"$JS.ACK.EVENTS.other+audit.1.1.1.1.1",
			"$JS.ACK.EVENTS.other+audit.EVENTS.default+audit.1.1.1",
			"$JS.ACK.EVENTS.default+audit.EVENTS.other+audit.1.1.1.1.1",
			topology.ConsumerCreate + "default+audit.runmesh.events.v1.*.>",
			topology.ConsumerRequest + "other+audit.runmesh.events.v1.other.>",
			topology.ConsumerInfo + "other+audit",
			"$JS.API.STREAM.INFO.EVENTS", "$JS.API.CONSUMER.LIST.EVENTS", "$JS.API.DIRECT.GET.EVENTS", "$SYS.REQ.ACCOUNT.PING.CONNZ",
		} {
			require.NoError(t, r.conn.Publish(subject, nil))
			select {
			case err := <-r.refusals:
				require.ErrorIs(t, err, nats.ErrPermissionViolation)
				require.ErrorContains(t, err, subject)
			case <-r.mesh.ctx.Done():
				require.Fail(t, "not refused", subject)
			}
		}
	})
}

// credentialsOfNewKey returns the key's id too. A nil end is never.
func (f fanout) credentialsOfNewKey(end *timestamppb.Timestamp) (*eventv1.NatsCredentials, string) {
	m, id := f.mesh, apikey.NewID(time.Now())
	token := m.Keys.NewKeyToken(auth.DefaultTenant, id)
	key := &keyv1.Key{Tenant: auth.DefaultTenant, Id: id, Name: "ada", Role: keyv1.Role_ROLE_ADMIN, ExpireTime: end}
	require.NoError(m.t, apikey.New(m.JetStream).Add(m.ctx, key, token))
	reply, err := f.IssueNatsCredentials(rpc.WithToken(m.t.Context(), token), &eventv1.IssueNatsCredentialsRequest{Name: "audit"})
	require.NoError(m.t, err)
	return reply.GetCredentials(), id
}

var eager = subscriber.Options{NATS: []nats.Option{nats.ReconnectWait(time.Millisecond), nats.ReconnectJitter(0, 0)}}

func TestCredentialsEndWhenTheirKeyIsRevoked(t *testing.T) {
	m := newMesh(t)
	f := m.startFanout()
	credentials, id := f.credentialsOfNewKey(nil)
	r := m.startRun("a")
	err := subscriber.Run(m.ctx, credentials, eager, func(ctx context.Context, _ *eventv1.Event) error {
		_, err := apikey.New(m.JetStream).Revoke(ctx, auth.DefaultTenant, id, time.Now())
		return err
	})
	require.ErrorIs(t, err, nats.ErrAuthorization)
	assert.ErrorContains(t, subscriber.Run(m.ctx, credentials, eager, nil), "get new ones from `runmesh keys nats`")

	credentials.User = strings.TrimSuffix(credentials.GetUser(), "."+id)
	assert.ErrorIs(t, subscriber.Run(m.ctx, credentials, eager, nil), nats.ErrAuthorization)

	r.steps(1)
	renewed, _ := f.credentialsOfNewKey(nil)
	assert.Regexp(t, "^(a/1 a/2|a/2 a/3)$", m.subscribe(renewed, subscriber.Options{}, 2))
}

func TestCredentialsEndWhenTheirKeyExpires(t *testing.T) {
	m := newMesh(t)
	credentials, _ := m.startFanout().credentialsOfNewKey(timestamppb.New(time.Now().Add(2 * time.Second)))
	assert.ErrorIs(t, subscriber.Run(m.ctx, credentials, eager, nil), nats.ErrAuthorization)
}

func TestASubscriberWaitsForTheFanout(t *testing.T) {
	m := newMesh(t)
	f := m.startFanout()
	credentials := f.credentials("audit")
	f.stop()
	m.startRun("a")
	late := subscriber.Options{NATS: []nats.Option{nats.ConnectHandler(func(*nats.Conn) { m.startFanout() })}}
	assert.Equal(t, "a/1", m.subscribe(credentials, late, 1))
}
