package apigateway

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	privatev1 "github.com/runmesh/runmesh/gen/go/runmesh/private/trigger/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

func echoInput(request *runv1.StartRunRequest) (*runv1.Run, error) {
	return &runv1.Run{Id: "r", Output: request.GetInput()}, nil
}

func refuseWithProblems(*runv1.StartRunRequest) (*runv1.Run, error) {
	refusal, err := status.New(codes.InvalidArgument, "no").WithDetails(&workflowv1.Problems{Problems: []*workflowv1.Problem{{Line: 5}}})
	if err != nil {
		return nil, err
	}
	return nil, refusal.Err()
}

// announce sends only the head of a request, which promises a body of this size.
func (g *gateway) announce(route, token string, size int64) reply {
	conn, err := new(net.Dialer).DialContext(g.ctx, "tcp", g.address)
	require.NoError(g.t, err)
	g.t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: mesh\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", route, token, size)
	require.NoError(g.t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // It ends with the connection.
	require.NoError(g.t, err)
	return reply{response, g.t}
}

func TestAUsersJSONPassesBothWaysExactly(t *testing.T) {
	g := start(t, &services{startRun: echoInput})
	const value = `{"z":9007199254740993,"a":[1.10,null,{}],"text":"<é>"}`
	response := g.do("POST /v1/runs", strings.NewReader("\ufeff"+`{"workflow": "w", "input": `+value+"}\r\n"),
		"Content-Type: application/x-www-form-urlencoded")
	assert.Equal(t, "application/json", response.Header.Get("Content-Type"))
	assert.Contains(t, response.text(200), `"status":"RUN_STATUS_UNSPECIFIED","attachments":[],"output":`+value+`,"waitingOn":[],"lastSeq":"0"`)
}

func TestEveryErrorHasACodeAMessageAndDetails(t *testing.T) {
	g := start(t, &services{startRun: refuseWithProblems})
	assert.JSONEq(t, `{"code": 3, "message": "no", "details": [
		{"@type": "type.googleapis.com/runmesh.workflow.v1.Problems", "problems": [{"line": 5, "column": 0, "message": ""}]}]}`,
		g.do("POST /v1/runs", strings.NewReader(`{"workflow": "w"}`)).text(400))

	for _, c := range []struct {
		route, body string
		code        int
		message     string
	}{
		{"POST /v1/runs", `{"workflwo": "w"}`, 400, `unknown field "workflwo"`},
		{"POST /v1/runs", `{"workflow":`, 400, "invalid JSON at 1:"},
		{"POST /v1/runs", "", 400, "workflow: "},
		{"GET /v1/runs?stauts=failed", "", 400, `unknown parameter "stauts"`},
		{"GET /v1/runs?status=done", "", 400, "use one of pending, running, waiting, paused, completed, failed, cancelled"},
		{"GET /v1/runs?workflow=100%", "", 400, "percent-encoded"},
		{"GET /v1/runs?workflow=%ff", "", 400, "not UTF-8"},
		{"GET /v1/runs/%ff", "", 400, "not UTF-8"},
		{"GET /v1/run", "", 404, `there is no route "/v1/run"`},
		{"PUT /v1/runs/r", "", 405, "does not take PUT"},
	} {
		var failure struct {
			Code    int
			Message string
			Details []any
		}
		require.NoError(t, json.Unmarshal([]byte(g.do(c.route, strings.NewReader(c.body)).text(c.code)), &failure))
		assert.Contains(t, failure.Message, c.message)
		assert.NotZero(t, failure.Code)
		assert.NotNil(t, failure.Details)
	}
}

func TestAQueryIsReadAsPeopleWriteIt(t *testing.T) {
	requests := make(chan *runv1.ListRunsRequest, 1)
	g := start(t, &services{listRuns: func(request *runv1.ListRunsRequest) { requests <- request }})
	for query, want := range map[string]*runv1.ListRunsRequest{
		"status=completed&pageSize=5":                 {Status: runv1.RunStatus_RUN_STATUS_COMPLETED, PageSize: 5},
		"status=RUN_STATUS_COMPLETED&page_size=5":     {Status: runv1.RunStatus_RUN_STATUS_COMPLETED, PageSize: 5},
		"workflow=a%2Cb&status=&pageSize=&pageToken=": {Workflow: "a,b"},
		"metadata=to=a,b&metadata=n=1":                {Metadata: []string{"to=a,b", "n=1"}},
	} {
		assert.JSONEq(t, `{"runs": [], "nextPageToken": ""}`, g.do("GET /v1/runs?"+query, nil).text(200))
		assert.True(t, proto.Equal(want, <-requests), query)
	}
	assert.Contains(t, g.do("GET /v1/runs/a%40b%20c", nil).text(200), `"id":"a@b c"`)
}

// everyRoute reads the OpenAPI document, so that no test can forget a new route.
func everyRoute(t *testing.T) []string {
	data, err := os.ReadFile("../../gen/openapi/runmesh.swagger.json")
	require.NoError(t, err)
	var document struct{ Paths map[string]map[string]any }
	require.NoError(t, json.Unmarshal(data, &document))
	routes := []string{"GET /", "GET /console/", "GET /other", "GET /v1/tickets:redeem", "GET /v1/unknown", "GET /healthz/../v1/runs", "POST /healthz", "GET /v1/webhooks/1/1", "POST /v1/webhooks/1/1/1", "POST /v1/webhooks/../runs"}
	for path, methods := range document.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "1"))
		}
	}
	return routes
}

// openRoutes are all that need no token.
var openRoutes = []string{"GET /healthz", "GET /readyz", "GET /", "GET /console/", "POST /v1/webhooks/1/1", "POST /v1/tickets:redeem"}

func TestOnlyTheListedRoutesNeedNoToken(t *testing.T) {
	g, routes := start(t, &services{}), everyRoute(t)
	for _, header := range []string{"", "Bearer wrong", "Basic " + meshtest.Token, "Bearer " + g.node.Keys.ServiceToken()} {
		var open []string
		for _, route := range routes {
			if response := g.do(route, nil, "Authorization: "+header); response.StatusCode == http.StatusUnauthorized {
				assert.Equal(t, "Bearer", response.Header.Get("WWW-Authenticate"))
			} else {
				open = append(open, route)
			}
		}
		assert.ElementsMatch(t, openRoutes, open)
	}
}

func TestOnlyAnthropicsRoutesTakeAnAPIKey(t *testing.T) {
	g, routes := start(t, &services{}), everyRoute(t)
	admitted := func(key, version string) (open []string) {
		for _, route := range routes {
			if g.do(route, nil, "Authorization: ", "X-Api-Key: "+key, "Anthropic-Version: "+version).StatusCode != http.StatusUnauthorized {
				open = append(open, route)
			}
		}
		return open
	}
	want := slices.Clone(openRoutes)
	assert.ElementsMatch(t, want, admitted("wrong", "2023-06-01"))
	want = append(want, "POST /v1/messages", "POST /v1/messages/count_tokens")
	assert.ElementsMatch(t, want, admitted(meshtest.Token, ""))
	assert.ElementsMatch(t, append(want, "GET /v1/models", "GET /v1/models/1"), admitted(meshtest.Token, "2023-06-01"))
}

func TestTheCompatibleRoutesGoToTheModelGateway(t *testing.T) {
	g := start(t, &services{})
	assert.Equal(t, meshtest.Token+" of default asks /v1/messages", g.do("POST /v1/messages?beta=true", nil).text(200))
	assert.Equal(t, meshtest.Token+" of default asks /v1/models/local/qwen", g.do("GET /v1/models/local%2Fqwen", nil).text(200))
	assert.Contains(t, g.announce("POST /v1/responses", "wrong", 10).text(401), `"code":"invalid_api_key"`)
	assert.Contains(t, g.announce("POST /v1/messages", meshtest.Token, 1<<40).text(413), "32 MiB (limits.model_request)")

	g.stops["model-gateway"]()
	assert.Contains(t, g.do("POST /v1/messages", nil).text(503), "the model-gateway is unavailable")
}

func TestAWebhookIsPassedOnAsItCame(t *testing.T) {
	requests := make(chan *privatev1.DeliverWebhookRequest, 1)
	g := start(t, &services{deliver: func(request *privatev1.DeliverWebhookRequest) { requests <- request }})
	const body = "{ \"a\" : 1 }\r\n\xff"
	assert.JSONEq(t, `{"outcome": "DELIVERY_OUTCOME_STARTED", "runId": "r", "reason": ""}`,
		g.do("POST /v1/webhooks/t/w", strings.NewReader(body), "Authorization: ", "Webhook-ID: one", "X-Latin: \xe9").text(200))
	request := <-requests
	assert.Equal(t, []string{"t", "w", body, "one"}, []string{request.GetTenant(), request.GetWorkflow(), string(request.GetBody()), request.GetHeaders()["webhook-id"]})
	g.do("POST /v1/webhooks/t/%ff", nil, "Authorization: ").text(400)
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	g := start(t, &services{})
	g.announce("POST /v1/runs", "wrong", 10).text(401)
	g.announce("POST /v1/files?name=a", "wrong", 10).text(401)
	assert.Contains(t, g.announce("POST /v1/runs", meshtest.Token, 1<<40).text(413), "1 MiB (limits.run_input)")
	assert.Contains(t, g.announce("POST /v1/webhooks/t/w", "", 1<<20+1).text(413), "1 MiB (limits.run_input)")
	assert.Contains(t, g.announce("POST /v1/files?name=a", meshtest.Token, 1<<40).text(413), "1 GiB (limits.file)")
}

func TestABodyOfUnknownLengthIsReadNoFurtherThanTheLimit(t *testing.T) {
	g := start(t, &services{startRun: echoInput})
	atLimit := fmt.Sprintf(`{"workflow":"w"}%s`, strings.Repeat(" ", int(g.node.Config.Limits.Request())-len(`{"workflow":"w"}`)))
	g.do("POST /v1/runs", io.MultiReader(strings.NewReader(atLimit))).text(200)
	assert.Contains(t, g.do("POST /v1/runs", io.MultiReader(strings.NewReader(atLimit+" "))).text(413), "limits.workflow_source")
}
