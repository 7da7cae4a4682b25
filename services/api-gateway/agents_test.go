package apigateway

import (
	"context"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	conversationv1 "github.com/runmesh/runmesh/gen/go/runmesh/conversation/v1"
)

func (*services) GetAgent(_ context.Context, request *agentv1.GetAgentRequest) (*agentv1.GetAgentResponse, error) {
	return &agentv1.GetAgentResponse{Agent: &agentv1.Agent{Id: request.GetId()}}, nil
}

func (*services) GetConversation(_ context.Context, request *conversationv1.GetConversationRequest) (*conversationv1.GetConversationResponse, error) {
	return &conversationv1.GetConversationResponse{Conversation: &conversationv1.Conversation{Key: request.GetKey()}}, nil
}

func TestAgentsIdsAndConversationsKeysArriveWhole(t *testing.T) {
	g := start(t, &services{})
	const id, key = "each[2].a/aide[0]", "50% a/b, c=d é"
	for _, written := range []string{url.PathEscape(id), "each[2].a%2Faide[0]"} {
		assert.Contains(t, g.do("GET /v1/runs/r/agents/"+written, nil).text(http.StatusOK), `"id":"`+id+`"`)
	}
	assert.Contains(t, g.do("GET /v1/workflows/w/agents/bot/conversation?key="+url.QueryEscape(key), nil).text(http.StatusOK), `"key":"`+key+`"`)
}
