package compat

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/modelhttp"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
	"github.com/runmesh/runmesh/services/model-gateway/internal/route"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

func TestRepliesMatchTheirTranscripts(t *testing.T) {
	m := says(pt.Thinking(&modelv1.Thinking{Text: "Hm.", Signature: "c2ln"}), pt.Text("One\n"), pt.Text("two"),
		pt.Call("a", "look", exactArguments), pt.Malformed("b", "look", `{"cut`))
	for _, path := range paths {
		var got string
		for _, request := range []string{whole, streamed} {
			reply := m.post(t, path, request)
			got += "# " + reply.header("Content-Type") + "\n" + reply.steadyBody()

			last := reply.pieces[len(reply.pieces)-1]
			assert.EqualValues(t, 7, last.GetUsage().GetOutputTokens())
			assert.NotEmpty(t, last.GetBody(), "a client may hang up after the last bytes")
		}
		file := filepath.Join("testdata", filepath.Base(path)+".txt")
		if *update {
			require.NoError(t, os.WriteFile(file, []byte(got), 0o644))
		}
		want, err := os.ReadFile(file)
		require.NoError(t, err)
		assert.Equal(t, string(want), got)
	}
}

func TestAnAnswerThatWasCutOffSaysWhy(t *testing.T) {
	for reason, words := range map[modelv1.FinishReason][]string{
		modelv1.FinishReason_FINISH_REASON_LENGTH:  {`"finish_reason":"length"`, `"reason":"max_output_tokens"`, `"stop_reason":"max_tokens"`},
		modelv1.FinishReason_FINISH_REASON_REFUSAL: {`"finish_reason":"content_filter"`, `"reason":"content_filter"`, `"stop_reason":"refusal"`},
	} {
		m := model(func(route.Request, route.Audience) (*gatewayv1.Completion, error) {
			return &gatewayv1.Completion{Message: answer().GetMessage(), FinishReason: reason}, nil
		})
		for i, path := range paths {
			for _, request := range []string{whole, streamed} {
				reply := m.post(t, path, request)
				assert.Contains(t, reply.body(), words[i])
				assert.Equal(t, []string{"p/m", "record"}, []string{reply.header(modelHeader), reply.header(callHeader)})
			}
		}
	}
}

func TestAFailureTellsAClientWhetherToRetry(t *testing.T) {
	for _, c := range []struct {
		err               error
		status            int
		code, retry, wait string
	}{
		{&provider.Error{Class: provider.BadRequest, Status: 422}, 400, "null", "false", ""},
		{&provider.Error{Class: provider.BadRequest, Status: 404}, 404, `"model_not_found"`, "false", ""},
		{&provider.Error{Class: provider.OverBudget, RetryAfter: time.Hour}, 402, `"budget_exceeded"`, "false", ""},
		{&provider.Error{Class: provider.Forbidden}, 403, `"model_not_allowed"`, "false", ""},
		{&provider.Error{Class: provider.Limited, RetryAfter: 1001 * time.Millisecond}, 429, `"rate_limit_exceeded"`, "true", "2"},
		{&provider.Error{Class: provider.Transient, Status: 429, RetryAfter: time.Second}, 429, `"rate_limit_exceeded"`, "true", "1"},
		{&provider.Error{Class: provider.Transient, Status: 529}, 503, `"provider_unavailable"`, "true", ""},
		{&provider.Error{Class: provider.BadSetup, Status: 401}, 502, `"provider_misconfigured"`, "false", ""},
		{errors.New("no key"), 502, `"provider_misconfigured"`, "false", ""},
	} {
		m := model(func(route.Request, route.Audience) (*gatewayv1.Completion, error) { return nil, c.err })
		for _, path := range paths {
			for _, request := range []string{whole, streamed} {
				reply := m.post(t, path, request)
				assert.Equal(t, c.status, reply.status())
				assert.Equal(t, []string{c.code, c.retry, c.wait, "record"},
					[]string{reply.field(t, "error", "code"), reply.header("X-Should-Retry"), reply.header("Retry-After"), reply.header(callHeader)})
			}
		}
	}
}

func TestModelsAreListedInTheClientsDialect(t *testing.T) {
	assert.Equal(t, `"default"`, model(nil).post(t, "/v1/models", "").field(t, "data", "id"))
	assert.Equal(t, `"model"`, model(nil).post(t, "/v1/models/p/m", "").field(t, "object"))
	assert.Equal(t, 404, model(nil).post(t, "/v1/models/other", "").status())

	reply := &client{ctx: t.Context()}
	request := &gatewayv1.ExchangeRequest{Path: "/v1/models", Headers: map[string]string{modelhttp.VersionHeader: "2023-06-01"}}
	require.NoError(t, New(model(nil)).Exchange(request, reply))
	assert.Equal(t, `"p/m"`, reply.field(t, "last_id"))
}

func TestACountOfTokensSaysThatItIsAnEstimate(t *testing.T) {
	reply := model(nil).post(t, modelhttp.CountTokensPath, whole)
	assert.Regexp(t, `^[1-9]\d?$`, reply.field(t, "input_tokens"))
	assert.Equal(t, "true", reply.header(estimateHeader))
}
