package cli

import (
	"context"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	conversationv1 "github.com/runmesh/runmesh/gen/go/runmesh/conversation/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func conversationsCommand(c console) *cobra.Command {
	return noun("conversations", "Show and delete what agents remember across runs", conversationsShowCommand(c), conversationsDeleteCommand(c))
}

// onConversation returns a command whose arguments name a conversation.
func (c console) onConversation(verb, short string, do func(ctx context.Context, s server, workflow, agent, key string) error) *cobra.Command {
	var p place
	command := &cobra.Command{
		Use:               verb + " WORKFLOW AGENT KEY",
		Short:             short,
		Args:              between(3, 3, "a workflow, one of its agents, and the key that a step's `conversation` gave"),
		ValidArgsFunction: firstArgument(completeFromMesh(&p, workflowNames)),
		RunE: func(command *cobra.Command, args []string) error {
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error { return do(ctx, s, args[0], args[1], args[2]) })
		},
	}
	p.addFlags(command)
	return command
}

func conversationsShowCommand(c console) *cobra.Command {
	var asJSON bool
	command := c.onConversation("show", "Print a conversation as its last step left it", func(ctx context.Context, s server, workflow, agent, key string) error {
		conversation, messages, err := s.Conversation(ctx, workflow, agent, key)
		if err != nil {
			return err
		}
		if asJSON {
			return c.writeJSON(&conversationv1.GetConversationResponse{Conversation: conversation, Messages: messages})
		}
		c.out.Linef("%s  %s", terminal.Strong.Render(cell(key)), terminal.Facts(english.Plural(len(messages), "message", ""), localTime(conversation.GetUpdateTime())))
		for _, message := range messages {
			c.showMessage(message)
		}
		return nil
	})
	addJSONFlag(command, &asJSON)
	return command
}

func conversationsDeleteCommand(c console) *cobra.Command {
	return c.onConversation("delete", "Empty a conversation; runs keep their own events", func(ctx context.Context, s server, workflow, agent, key string) error {
		// The server empties any key, so a mistyped one would pass for deleted.
		if _, _, err := s.Conversation(ctx, workflow, agent, key); exitCode(err) == exitNotFound {
			return err
		}
		err := s.DeleteConversation(ctx, workflow, agent, key)
		if err == nil {
			c.done("deleted the conversation " + key)
		}
		return err
	})
}
