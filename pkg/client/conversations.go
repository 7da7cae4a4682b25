package client

import (
	"context"

	conversationv1 "github.com/runmesh/runmesh/gen/go/runmesh/conversation/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
)

// Conversation returns the history that a workflow's agent keeps under a `conversation` key, as its
// last step left it. It fails with NotFound for one that has no messages, and with Aborted if a step
// stores a long one while it is being read.
func (c *Client) Conversation(ctx context.Context, workflow, agent, key string) (*conversationv1.Conversation, []*modelv1.Message, error) {
	var messages []*modelv1.Message
	for token := ""; ; {
		reply, err := c.conversations.GetConversation(ctx, &conversationv1.GetConversationRequest{Workflow: workflow, Agent: agent, Key: key, PageToken: token})
		if err != nil {
			return nil, nil, err
		}
		if messages, token = append(messages, reply.GetMessages()...), reply.GetNextPageToken(); token == "" {
			return reply.GetConversation(), messages, nil
		}
	}
}

// DeleteConversation empties a conversation, so that its key starts afresh. Runs keep their own events.
func (c *Client) DeleteConversation(ctx context.Context, workflow, agent, key string) error {
	_, err := c.conversations.DeleteConversation(ctx, &conversationv1.DeleteConversationRequest{Workflow: workflow, Agent: agent, Key: key})
	return err
}
