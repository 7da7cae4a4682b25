package api

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	conversationv1 "github.com/runmesh/runmesh/gen/go/runmesh/conversation/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/redact"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/chore"
	"github.com/runmesh/runmesh/services/scheduler/internal/conversation"
)

// Conversations is the ConversationService.
type Conversations struct {
	conversationv1.UnimplementedConversationServiceServer

	Chores   *chore.Doer
	Redactor *redact.Redactor
}

type conversationRequest interface {
	GetWorkflow() string
	GetAgent() string
	GetKey() string
}

func conversationOf(ctx context.Context, request conversationRequest) (conversation.Name, error) {
	if !topology.ValidName(request.GetWorkflow()) {
		return conversation.Name{}, status.Errorf(codes.InvalidArgument,
			"%.128q is not a workflow's name; all versions share their conversations, so give the name alone", request.GetWorkflow())
	}
	return conversation.Name{Tenant: auth.Caller(ctx).Tenant, Workflow: request.GetWorkflow(), Agent: request.GetAgent(), Key: request.GetKey()}, nil
}

// GetConversation implements the ConversationService.
func (c *Conversations) GetConversation(ctx context.Context, request *conversationv1.GetConversationRequest) (*conversationv1.GetConversationResponse, error) {
	var version, next int64
	name, err := conversationOf(ctx, request)
	if err = cmp.Or(err, readToken(request.GetPageToken(), &version, &next)); err != nil {
		return nil, err
	}
	stored, err := c.Chores.Latest(ctx, name)
	count := int64(len(stored.Messages))
	switch {
	case err != nil:
		return nil, err
	case count == 0:
		return nil, status.Errorf(codes.NotFound, "the agent %.80q of the workflow %s has no conversation %.80q", name.Agent, name.Workflow, name.Key)
	case version != 0 && version != stored.Version:
		return nil, status.Error(codes.Aborted, "the conversation has changed since its first page was read; read it again from the start")
	case next >= count:
		return nil, errPageToken
	}
	reply := &conversationv1.GetConversationResponse{Conversation: &conversationv1.Conversation{
		Workflow: name.Workflow, Agent: name.Agent, Key: name.Key,
		Version: stored.Version, MessageCount: int32(count), UpdateTime: timestamppb.New(stored.Time),
	}}
	redactor := c.Redactor.With(stored.Redaction)
	for size, bytes := pageSize(cmp.Or(request.GetPageSize(), largestPage)), 0; next < count; next++ {
		message := redactor.Said(stored.Messages[next], "")
		if bytes += proto.Size(message); len(reply.Messages) == size || len(reply.Messages) > 0 && bytes > largeItem {
			reply.NextPageToken = token(stored.Version, next)
			break
		}
		reply.Messages = append(reply.Messages, message)
	}
	return reply, nil
}

// DeleteConversation implements the ConversationService.
func (c *Conversations) DeleteConversation(ctx context.Context, request *conversationv1.DeleteConversationRequest) (*conversationv1.DeleteConversationResponse, error) {
	name, err := conversationOf(ctx, request)
	if err != nil {
		return nil, err
	}
	return &conversationv1.DeleteConversationResponse{}, c.Chores.Conversations.Delete(ctx, name)
}
