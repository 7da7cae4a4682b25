package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

// restUser drives a `runmesh dev` through its HTTP port alone.
type restUser struct {
	*user
	address string
}

func newRESTUser(t *testing.T) *restUser {
	u := &restUser{user: newUser(t), address: reserve(t)}
	u.boot()
	return u
}

func (u *restUser) boot() {
	args, _ := dev(u.user)
	u.start(append(args, "--http", u.address)...).await("is ready")
}

// send makes a request like "GET /v1/runs" with only the headers given, as names and values.
func (u *restUser) send(code int, route, body string, headers ...string) (reply map[string]any) {
	u.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(u.t.Context(), method, "http://"+u.address+path, strings.NewReader(body))
	require.NoError(u.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(u.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(u.t, err)
	require.Equal(u.t, code, response.StatusCode, "%s: %s", route, text)
	require.NoError(u.t, json.Unmarshal(text, &reply))
	return reply
}

func (u *restUser) call(route, body string) map[string]any {
	u.t.Helper()
	return u.send(http.StatusOK, route, body, "Authorization", "Bearer "+meshtest.Token)
}

func (u *restUser) register(source string) {
	u.t.Helper()
	u.call("POST /v1/workflows", `{"source": `+jsontext.Of(source)+`}`)
}

// first waits until a list has an entry, and returns it.
func (u *restUser) first(list, query string) map[string]any {
	u.t.Helper()
	poll := time.NewTicker(50 * time.Millisecond)
	defer poll.Stop()
	for range 1200 {
		if entries := u.call("GET /v1/"+list+"?"+query, "")[list].([]any); len(entries) > 0 {
			return entries[0].(map[string]any)
		}
		<-poll.C
	}
	require.FailNow(u.t, "the list stayed empty", "%s?%s", list, query)
	return nil
}

func (u *restUser) outputOf(run any) any {
	u.t.Helper()
	return u.call("POST /v1/runs/"+run.(string)+":wait", "")["output"]
}

const hookKey = "a key of some thirty-two letters"

func hmacOf(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func asGitHub(key, body string) []string {
	return []string{"X-Hub-Signature-256", "sha256=" + hex.EncodeToString(hmacOf(key, body))}
}

func asStandard(id, body string) []string {
	now := strconv.FormatInt(time.Now().Unix(), 10)
	signature := base64.StdEncoding.EncodeToString(hmacOf(hookKey, id+"."+now+"."+body))
	return []string{"Webhook-Id", id, "Webhook-Timestamp", now, "Webhook-Signature", "v1," + signature}
}

const hooked = `
name: hooked
input_schema: {type: object, properties: {n: {type: integer}}}
triggers:
  - {webhook: {signature: github, secret: GITHUB}, if: "${{ input.action == 'labeled' }}"}
  - {webhook: {signature: standard, secret: STANDARD}}
steps: [{id: a, set: "${{ input.n }}"}]
output: ${{ steps.a }}
`

func TestSignedWebhooksStartOneRunEach(t *testing.T) {
	const route, body = "POST /v1/webhooks/default/hooked", "{\"action\": \"labeled\", \"n\": 7}\r\n"
	u := newRESTUser(t)
	u.register(hooked)
	u.register("name: plain\nsteps: [{id: a, set: 1}]")
	refusal := u.send(401, route, body, asGitHub("", body)...)
	u.call("PUT /v1/secrets/GITHUB", `{"value": "`+hookKey+`"}`)
	u.call("PUT /v1/secrets/STANDARD", `{"value": "whsec_`+base64.StdEncoding.EncodeToString([]byte(hookKey))+`"}`)

	assert.Equal(t, refusal, u.send(401, route, body))
	assert.Equal(t, refusal, u.send(401, route, body+" ", asGitHub(hookKey, body)...))
	for _, path := range []string{"default/plain", "default/missing", "other/hooked", "*/%3E"} {
		assert.Equal(t, refusal, u.send(401, "POST /v1/webhooks/"+path, body, asGitHub(hookKey, body)...), path)
	}

	for filtered, reason := range map[string]string{`{"action": "closed"}`: "is false", `{"zen": "ping"}`: "action"} {
		delivery := u.send(200, route, filtered, asGitHub(hookKey, filtered)...)
		assert.Equal(t, "DELIVERY_OUTCOME_FILTERED", delivery["outcome"])
		assert.Contains(t, delivery["reason"], reason)
	}
	for bad, message := range map[string]string{`{"n": `: "cannot be read as JSON", `{"n": "7"}`: "input_schema", "payload=%7B%7D": "application/json"} {
		assert.Contains(t, u.send(400, route, bad, asStandard("bad", bad)...)["message"], message)
	}
	assert.Empty(t, u.call("GET /v1/runs", "")["runs"])

	outcomes := make([]any, 4)
	var senders sync.WaitGroup
	for i := range outcomes {
		senders.Go(func() { outcomes[i] = u.send(200, route, body, asGitHub(hookKey, body)...)["outcome"] })
	}
	senders.Wait()
	const started, repeated = "DELIVERY_OUTCOME_STARTED", "DELIVERY_OUTCOME_REPEATED"
	assert.ElementsMatch(t, []any{started, repeated, repeated, repeated}, outcomes)
	one := u.send(200, route, body, asStandard("one", body)...)["runId"]
	assert.EqualValues(t, 7, u.outputOf(one))
	assert.Equal(t, started, u.send(200, route, body, asStandard("two", body)...)["outcome"])

	u.register(strings.Replace(hooked, "labeled", "opened", 1))
	assert.Equal(t, repeated, u.send(200, route, body, asGitHub(hookKey, body)...)["outcome"])
	assert.Equal(t, one, u.send(200, route, body, asStandard("one", body)...)["runId"])
	assert.Len(t, u.call("GET /v1/runs", "")["runs"], 3)
}

const everySecond = `
name: tick
triggers: [{cron: "* * * * * *", input: {wait: true}}]
steps:
  - {id: linger, if: "${{ !has(input.wait) }}", sleep: 1500ms}
  - {id: gate, if: "${{ has(input.wait) }}", approval: {message: "Go on?"}}
`

func TestCronFiresOnAServerAndNotInACommand(t *testing.T) {
	u := &restUser{user: newUser(t), address: reserve(t)}
	u.write("tick.yaml", everySecond)
	u.runmesh(0, "run", "tick.yaml")
	assert.Equal(t, 1, strings.Count(u.runmesh(0, "runs", "list").stdout, "tick"))

	u.boot()
	first := u.first("runs", "status=waiting")["id"].(string)
	assert.Contains(t, u.first("triggers", "")["cron"], "nextTime")
	u.call("POST /v1/runs/"+first+":cancel", "")
	u.outputOf(first)
	assert.NotEqual(t, first, u.first("runs", "status=waiting")["id"])
}

func TestCallsThatTakeNoArgumentsNeedNoBody(t *testing.T) {
	u := newRESTUser(t)
	u.register("name: gate\nsteps: [{id: gate, approval: {message: Sure}}]")
	for verb, want := range map[string]string{"approve": "RUN_STATUS_COMPLETED", "reject": "RUN_STATUS_FAILED"} {
		id := u.call("POST /v1/runs", `{"workflow": "gate"}`)["id"].(string)
		approval := u.first("approvals", "runId="+id)["id"].(string)
		assert.Equal(t, "RUN_STATUS_PAUSED", u.call("POST /v1/runs/"+id+":pause", "")["status"])
		u.call("POST /v1/runs/"+id+":resume", "")
		u.call("POST /v1/runs/"+id+"/approvals/"+approval+":"+verb, "")
		assert.Equal(t, want, u.call("POST /v1/runs/"+id+":wait", "")["status"])
	}
}
