package cli

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	webhookv1 "github.com/runmesh/runmesh/gen/go/runmesh/webhook/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

const aWebhook = "the webhook, by its id"

func webhooksCommand(c console) *cobra.Command {
	return noun("webhooks", "Send events to HTTP endpoints",
		webhooksCreateCommand(c), webhooksListCommand(c), webhooksFailuresCommand(c), webhooksResendCommand(c), webhooksDeleteCommand(c))
}

func webhooksCreateCommand(c console) *cobra.Command {
	options := client.WebhookOptions{Headers: map[string]string{}}
	var headers []string
	command := replyCommand(c, func(ctx context.Context, s server, args []string) (*webhookv1.OutboundWebhook, error) {
		for _, header := range headers {
			name, value, ok := strings.Cut(header, ":")
			if !ok {
				return nil, usagef("--header takes a name, a colon and a value, like 'Authorization: Bearer $TOKEN'")
			}
			options.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
		}
		return s.CreateWebhook(ctx, args[0], options)
	}, func(hook *webhookv1.OutboundWebhook) error {
		c.note(fmt.Sprintf("made %s; its signing secret is shown only this once", hook.GetId()))
		return c.writeLine(hook.GetSecret())
	})
	command.Use, command.Short = "create URL", "Have events posted to a URL, and print the secret that checks their signatures"
	command.Args = exactlyOne("the URL")
	command.Example = "  runmesh webhooks create https://example.com/hook --workflow triage --type 'run.failed,approval.*'"
	command.Flags().StringSliceVar(&options.Workflows, "workflow", nil, "only the events of the workflows with these `NAMES` (default all)")
	command.Flags().StringSliceVar(&options.Types, "type", nil, "only events of these `TYPES`, like run.completed or step.* (default all)")
	command.Flags().StringArrayVar(&headers, "header", nil, "send the `HEADER`, written 'NAME: VALUE', in whose value $NAME stands for a secret")
	return command
}

func webhooksListCommand(c console) *cobra.Command {
	orAll := func(names []string) string { return shortCell(cmp.Or(strings.Join(names, ","), "all")) }
	l := listing[*webhookv1.OutboundWebhook]{
		empty: "no webhooks",
		fetch: func(ctx context.Context, s server) iter.Seq2[*webhookv1.OutboundWebhook, error] {
			return yielded(s.Webhooks(ctx))
		},
		reply: func(all []*webhookv1.OutboundWebhook) proto.Message {
			return &webhookv1.ListWebhooksResponse{Webhooks: all}
		},
		header: []string{"ID", "URL", "WORKFLOWS", "TYPES", "STATE"},
		rows: func(w *webhookv1.OutboundWebhook) [][]string {
			return [][]string{{cell(w.GetId()), shortCell(w.GetUrl()), orAll(w.GetWorkflows()), orAll(w.GetTypes()), cell(webhookState(w))}}
		},
	}
	return l.command(c, "List outbound webhooks, oldest first")
}

func webhookState(hook *webhookv1.OutboundWebhook) string {
	switch {
	case hook.GetDisableTime() != nil:
		return "disabled: " + hook.GetLastError()
	case hook.GetRetryingRuns() > 0:
		return fmt.Sprintf("retrying %d: %s", hook.GetRetryingRuns(), hook.GetLastError())
	default:
		return "active"
	}
}

func webhooksFailuresCommand(c console) *cobra.Command {
	var id string
	l := listing[*webhookv1.WebhookFailure]{
		empty: "no failures",
		fetch: func(ctx context.Context, s server) iter.Seq2[*webhookv1.WebhookFailure, error] {
			return s.WebhookFailures(ctx, id)
		},
		reply: func(all []*webhookv1.WebhookFailure) proto.Message {
			return &webhookv1.ListWebhookFailuresResponse{Failures: all}
		},
		header: []string{"ID", "RUN", "SEQ", "TYPE", "GAVE UP", "ATTEMPTS", "ERROR"},
		rows: func(f *webhookv1.WebhookFailure) [][]string {
			return [][]string{{
				cell(f.GetId()), cell(f.GetRunId()), strconv.FormatInt(f.GetSeq(), 10), cell(f.GetType()),
				localTime(f.GetTime()), strconv.Itoa(int(f.GetAttempts())), shortCell(f.GetError()),
			}}
		},
	}
	command := l.command(c, "List the events that a webhook gave up on, oldest first")
	command.Use, command.Args = "failures ID", exactlyOne(aWebhook)
	command.ValidArgsFunction = firstArgument(completeFromMesh(&l.place, webhookIDs))
	command.PreRun = func(_ *cobra.Command, args []string) { id = args[0] }
	return command
}

func webhooksResendCommand(c console) *cobra.Command {
	command := webhookVerb(c, func(ctx context.Context, s server, id string, failures []string) error {
		if len(failures) == 0 {
			all, _, err := collect(s.WebhookFailures(ctx, id), 0)
			if err != nil {
				return err
			} else if len(all) == 0 {
				c.note("no failures")
			}
			for _, failure := range all {
				failures = append(failures, failure.GetId())
			}
		}
		for _, failure := range failures {
			if err := s.ResendWebhookFailure(ctx, id, failure); err != nil {
				return err
			}
			c.done("delivered " + cell(failure))
		}
		return nil
	})
	command.Use, command.Short = "resend ID [FAILURE...]", "Send some of a webhook's failures again, or all, and stop at the first that fails"
	command.Args = atLeastOne(aWebhook)
	return command
}

func webhooksDeleteCommand(c console) *cobra.Command {
	command := webhookVerb(c, func(ctx context.Context, s server, id string, _ []string) error {
		err := s.DeleteWebhook(ctx, id)
		if err == nil {
			c.done("deleted " + id)
		}
		return err
	})
	command.Use, command.Short = "delete ID", "Delete a webhook and its failures"
	command.Args = exactlyOne(aWebhook)
	return command
}

// webhookVerb is a command whose first argument is a webhook.
func webhookVerb(c console, do func(ctx context.Context, s server, id string, rest []string) error) *cobra.Command {
	var p place
	command := &cobra.Command{
		ValidArgsFunction: firstArgument(completeFromMesh(&p, webhookIDs)),
		RunE: func(command *cobra.Command, args []string) error {
			return c.withMesh(command.Context(), &p, answers, func(ctx context.Context, s server) error { return do(ctx, s, args[0], args[1:]) })
		},
	}
	p.addFlags(command)
	return command
}

func webhookIDs(ctx context.Context, s server) (words []cobra.Completion, err error) {
	hooks, err := s.Webhooks(ctx)
	for _, hook := range hooks {
		words = append(words, hook.GetId())
	}
	return words, err
}
