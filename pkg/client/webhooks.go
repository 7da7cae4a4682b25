package client

import (
	"context"
	"iter"

	webhookv1 "github.com/runmesh/runmesh/gen/go/runmesh/webhook/v1"
)

// WebhookOptions say what a webhook gets.
type WebhookOptions struct {
	// Workflows are those whose events it gets.
	//
	// Defaults to all.
	Workflows []string

	// Types are those that it gets, like "run.completed" or "approval.*".
	//
	// Defaults to all.
	Types []string

	// Headers go with each request. In their values, $NAME stands for a secret.
	//
	// Defaults to none.
	Headers map[string]string
}

// CreateWebhook has events posted to a URL from now on, signed as Standard Webhooks. No other call
// returns the webhook's secret.
func (c *Client) CreateWebhook(ctx context.Context, url string, options WebhookOptions) (*webhookv1.OutboundWebhook, error) {
	reply, err := c.webhookService().CreateWebhook(ctx, &webhookv1.CreateWebhookRequest{
		Url: url, Workflows: options.Workflows, Types: options.Types, Headers: options.Headers,
	})
	return reply.GetWebhook(), err
}

// Webhooks returns the outbound webhooks, oldest first.
func (c *Client) Webhooks(ctx context.Context) ([]*webhookv1.OutboundWebhook, error) {
	reply, err := c.webhookService().ListWebhooks(ctx, &webhookv1.ListWebhooksRequest{})
	return reply.GetWebhooks(), err
}

// DeleteWebhook deletes a webhook and its failures. One that is not there fails with NotFound.
func (c *Client) DeleteWebhook(ctx context.Context, id string) error {
	_, err := c.webhookService().DeleteWebhook(ctx, &webhookv1.DeleteWebhookRequest{Id: id})
	return err
}

// WebhookFailures yields the events that a webhook gave up on, oldest first. An error ends the sequence.
func (c *Client) WebhookFailures(ctx context.Context, webhookID string) iter.Seq2[*webhookv1.WebhookFailure, error] {
	return pages(func(token string) ([]*webhookv1.WebhookFailure, string, error) {
		reply, err := c.webhookService().ListWebhookFailures(ctx, &webhookv1.ListWebhookFailuresRequest{WebhookId: webhookID, PageToken: token})
		return reply.GetFailures(), reply.GetNextPageToken(), err
	})
}

// ResendWebhookFailure sends a failure's event once more, and fails with FailedPrecondition if the
// endpoint does not take it. If it does, the failure leaves the list, and a disabled webhook goes on.
func (c *Client) ResendWebhookFailure(ctx context.Context, webhookID, id string) error {
	_, err := c.webhookService().ResendWebhookFailure(ctx, &webhookv1.ResendWebhookFailureRequest{WebhookId: webhookID, Id: id})
	return err
}

func (c *Client) webhookService() webhookv1.WebhookServiceClient {
	return webhookv1.NewWebhookServiceClient(c.conn)
}
