package modelgateway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

func TestEachCallLeavesARecordWithoutItsText(t *testing.T) {
	first, second := pt.Serve(t, pt.Reply(http.StatusServiceUnavailable, "down")), pt.Serve(t, says("Confidential answer."))
	g := start(t, pair(first, second)+"\n  prices: {second/*: {input: 2, output: 10}}", nil)
	var records []*modelv1.CallRecord
	for _, caller := range []*gatewayv1.Caller{{Tenant: "default", RunId: "a"}, {Tenant: "other", RunId: "a"}, {Tenant: "default"}} {
		request := g.request("both", pt.User("Confidential question."))
		request.Caller = caller
		records = append(records, g.must(request).GetRecord())
	}
	// An acknowledged message comes after those that were only sent.
	_, err := g.mesh.JetStream.Publish(g.ctx, topology.CallsSubject("last", ""), nil)
	require.NoError(t, err)

	record := records[0]
	assert.Equal(t, []string{"both", "second", "second/org/m"}, []string{record.GetRequestedModel(), record.GetProvider(), record.GetModel()})
	assert.Equal(t, []string{"first/m FAILED", "second/org/m SUCCEEDED"}, hops(record))
	assert.Equal(t, 0.00004, record.GetUsage().GetCostUsd())
	assert.Len(t, record.GetCompletion().GetDigest(), 64)
	assert.Equal(t, record.GetPrompt().GetDigest(), records[2].GetPrompt().GetDigest())
	assert.NotContains(t, record.String(), "Confidential")

	// What the provider said is for the caller, and is not stored.
	for _, r := range records {
		r.Route[0].Error = strings.Replace(r.GetRoute()[0].GetError(), `"down"`, `"…"`, 1)
	}
	// The journal has no such run, so its rules are not known and all its text is hidden.
	record.Prompt.Digest, record.Completion.Digest, record.Route[0].Error = "", "", "[redacted]"
	client, ctx := g.reports()
	list := func(request *modelv1.ListModelCallsRequest, want ...*modelv1.CallRecord) string {
		page, err := client.ListModelCalls(ctx, request)
		require.NoError(t, err)
		pt.AssertEqual(t, &modelv1.ListModelCallsResponse{Calls: want, NextPageToken: page.GetNextPageToken()}, page)
		return page.GetNextPageToken()
	}
	token := list(&modelv1.ListModelCallsRequest{PageSize: 1}, records[0])
	assert.Empty(t, list(&modelv1.ListModelCallsRequest{PageSize: 1, PageToken: token}, records[2]))
	list(&modelv1.ListModelCallsRequest{RunId: "a"}, records[0])
	list(&modelv1.ListModelCallsRequest{StartTime: record.GetStartTime()}, records[0], records[2])
	list(&modelv1.ListModelCallsRequest{StartTime: timestamppb.Now()})
	_, err = client.ListModelCalls(ctx, &modelv1.ListModelCallsRequest{PageToken: "x"})
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
}

func TestAnAliasIsDescribedModelByModel(t *testing.T) {
	first, second := pt.Serve(t, pt.Reply(http.StatusTooManyRequests, "", "Retry-After", "3600")), pt.Serve(t, says("Hello."))
	g := start(t, pair(first, second)+`
  prices: {"*": {input: 9, output: 9}, first/m: {input: 1, output: 2}}
  capabilities: {"*": {images: false}, second/*: {images: true}}`, nil)
	g.generate("both")

	client, ctx := g.reports()
	reply, err := client.DescribeModel(ctx, &modelv1.DescribeModelRequest{Name: "both"})
	require.NoError(t, err)
	a, b := reply.GetModels()[0], reply.GetModels()[1]
	pt.AssertEqual(t, &modelv1.Price{Input: 1, Output: 2, CacheRead: 1, CacheWrite: 1}, a.GetPrice())
	assert.NotContains(t, a.GetCapabilities(), "images")
	assert.Contains(t, b.GetCapabilities(), "images")
	assert.NotNil(t, a.GetOpenUntilTime())
	assert.Nil(t, b.GetOpenUntilTime())

	_, err = client.DescribeModel(ctx, &modelv1.DescribeModelRequest{Name: "neither"})
	assert.Equal(t, codes.NotFound, status.Code(err))
	_, err = client.GetDailyBudget(ctx, &modelv1.GetDailyBudgetRequest{})
	assert.Equal(t, codes.NotFound, status.Code(err))
}
