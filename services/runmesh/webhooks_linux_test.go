package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

const (
	outboundConfig = "egress: {allow_private: [127.0.0.1/32]}\nwebhooks: {backoff: 10ms}\n"
	notified       = "name: notified\nredact: {keys: [password]}\nsteps: [{id: a, set: 1}]\noutput: {n: 12345678901234567890, password: hunter2}"
)

// inbox is a webhook's endpoint, whose answers the test gives.
type inbox struct {
	t        *testing.T
	url      string
	secret   string
	arrivals chan arrival
}

type arrival struct {
	header http.Header
	body   []byte
	// answer takes a status, and then headers' names and values.
	answer func(int, ...string)

	Type      string
	Timestamp time.Time
	Data      struct{ RunID, Seq string }
}

func newInbox(t *testing.T) *inbox {
	in := &inbox{t: t, arrivals: make(chan arrival)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		code, header := make(chan int, 1), http.Header{}
		a := arrival{header: r.Header, body: body, answer: func(status int, pairs ...string) {
			for i := 0; i < len(pairs); i += 2 {
				header.Set(pairs[i], pairs[i+1])
			}
			code <- status
		}}
		for offer := in.arrivals; ; offer = nil {
			select {
			case offer <- a:
			case status := <-code:
				maps.Copy(w.Header(), header)
				w.WriteHeader(status)
				_, _ = w.Write(body)
				return
			case <-r.Context().Done():
				return
			}
		}
	}))
	t.Cleanup(server.Close)
	in.url = server.URL + "/hook"
	return in
}

// next returns a request once the Standard Webhooks library has verified it.
func (in *inbox) next() (a arrival) {
	in.t.Helper()
	select {
	case a = <-in.arrivals:
	case <-time.After(time.Minute):
		require.FailNow(in.t, "nothing was delivered")
	}
	verifier, err := standardwebhooks.NewWebhook(in.secret)
	require.NoError(in.t, err)
	require.NoError(in.t, verifier.Verify(a.body, a.header))
	require.Error(in.t, verifier.Verify(append([]byte(" "), a.body...), a.header))
	require.NoError(in.t, json.Unmarshal(a.body, &a))
	return a
}

func (in *inbox) expect(eventType string, status int, headers ...string) arrival {
	in.t.Helper()
	a := in.next()
	require.Equal(in.t, eventType, a.Type)
	a.answer(status, headers...)
	return a
}

func (a arrival) id() string { return a.header.Get("Webhook-Id") }

func notify(t *testing.T, c *client.Client) string {
	mustRegister(t, c, "%s", notified)
	run, err := c.StartAndWait(t.Context(), "notified", client.StartOptions{}, new(any))
	require.NoError(t, err)
	return run.GetId()
}

func TestAStandardWebhooksLibraryVerifiesWhatIsSent(t *testing.T) {
	u := &restUser{user: newUser(t), address: reserve(t)}
	u.write("runmesh.yaml", outboundConfig)
	args, c := dev(u.user)
	server := u.start(append(args, "--http", u.address)...)
	server.await("is ready")
	in := newInbox(t)
	for body, reason := range map[string]string{
		`"url": "ftp://127.0.0.1"`:                                   "https://",
		`"url": "http://127.0.0.2:9"`:                                "egress.allow_private",
		`"url": "http://me:word@127.0.0.1:9"`:                        "Authorization",
		`"url": "` + in.url + `", "types": ["run.complete"]`:         "run.completed",
		`"url": "` + in.url + `", "types": ["delta.*"]`:              "not stored",
		`"url": "` + in.url + `", "workflows": ["*"]`:                "workflow's name",
		`"url": "` + in.url + `", "headers": {"webhook-id": "mine"}`: "sets the header",
		`"url": "` + in.url + `", "headers": {"X-Key": "$KEY"}`:      "KEY",
	} {
		assert.Contains(t, u.send(400, "POST /v1/webhooks", "{"+body+"}", "Authorization", "Bearer "+meshtest.Token)["message"], reason)
	}
	u.call("PUT /v1/secrets/KEY", `{"value": "open sesame", "hosts": ["127.0.0.1"]}`)
	in.secret = strings.TrimSpace(u.runmesh(0, "webhooks", "create", in.url, "--type", "run.*", "--header", "X-Key: $KEY").stdout)
	hook := u.first("webhooks", "")
	assert.Empty(t, hook["secret"])
	id := hook["id"].(string)

	run := notify(t, c)
	first := in.expect("run.started", 500)
	again := in.expect("run.started", 307, "Location", in.url+"/elsewhere")
	assert.Equal(t, first.id(), again.id())
	assert.Equal(t, first.body, again.body)
	assert.Equal(t, "open sesame", first.header.Get("X-Key"))
	assert.Equal(t, "application/json", first.header.Get("Content-Type"))
	// No retry may wait so long.
	in.expect("run.started", 429, "Retry-After", time.Now().Add(48*time.Hour).UTC().Format(http.TimeFormat))
	last := in.expect("run.completed", 410)
	var sent map[string]any
	require.NoError(t, json.Unmarshal(last.body, &sent))
	assert.Equal(t, u.call("GET /v1/runs/"+run+"/events/"+last.Data.Seq, ""), sent["data"])
	assert.Contains(t, string(last.body), `"password":"[redacted]"`)
	assert.Contains(t, string(last.body), "1234567890123456789")
	assert.NotZero(t, last.Timestamp)

	require.Eventually(t, func() bool { return u.first("webhooks", "")["disableTime"] != nil }, time.Minute, 10*time.Millisecond)
	assert.Contains(t, u.runmesh(0, "webhooks", "list").stdout, "disabled: answered 410 Gone")
	assert.Regexp(t, first.id()+`.* 3 +answered 429 Too Many Requests\n`+last.id()+`.* 1 +answered 410 Gone\n`, u.runmesh(0, "webhooks", "failures", id).stdout)
	missed := notify(t, c)
	resend := u.start("webhooks", "resend", id, last.id())
	assert.Equal(t, last.id(), in.expect("run.completed", 204).id())
	resend.end(0)
	assert.Equal(t, missed, in.expect("run.started", 200).Data.RunID)
	pending := in.next()

	u.runmesh(0, "backup", "b.zip")
	pending.answer(200)
	u.call("DELETE /v1/webhooks/"+id, "")
	assert.Contains(t, u.runmesh(3, "webhooks", "delete", id).stderr, "no webhook")
	server.terminate()
	assert.NotContains(t, server.end(0), strings.TrimPrefix(in.secret, "whsec_"))

	restored := u.on(t.TempDir())
	restored.runmesh(0, "restore", "b.zip", "--data", restored.data())
	args, _ = dev(restored)
	restored.start(args...).await("is ready")
	for a := (arrival{}); a.id() != pending.id(); a.answer(200) {
		a = in.next()
	}
	resend = restored.start("webhooks", "resend", id)
	assert.Equal(t, first.id(), in.expect("run.started", 200).id())
	resend.end(0)
}

func TestWebhooksKeepTheirOrderWhileEventFanoutsAreKilled(t *testing.T) {
	u := newUser(t)
	u.write("runmesh.yaml", outboundConfig)
	u.useNATS(meshtest.New(t))
	p := serveAll(u, mesh.EventFanout)
	c, in := p.dial(meshtest.Token), newInbox(t)
	hook, err := c.CreateWebhook(t.Context(), in.url, client.WebhookOptions{})
	require.NoError(t, err)
	in.secret = hook.GetSecret()
	var total int
	for range 3 {
		run, err := c.Wait(t.Context(), notify(t, c))
		require.NoError(t, err)
		total += int(run.GetLastSeq())
	}

	// One of the two kills takes the owner, with a request in flight.
	kills := map[int]string{3: mesh.EventFanout, 7: mesh.EventFanout + twin}
	seen, counts := map[string]bool{}, map[string]int{}
	for len(seen) < total {
		a := in.next()
		if victim, due := kills[len(seen)]; due {
			delete(kills, len(seen))
			p.killAndRestart(victim)
		}
		if a.answer(200); !seen[a.id()] {
			seen[a.id()] = true
			counts[a.Data.RunID]++
			require.Equal(t, fmt.Sprint(counts[a.Data.RunID]), a.Data.Seq)
		}
	}
	assert.Empty(t, kills)
}
