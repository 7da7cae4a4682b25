package topology

import "github.com/nats-io/nats.go/jetstream"

// WebhooksStream has each outbound webhook with how far it has come, and what it gave up on. The
// event-fanout writes it.
//
// It is not a bucket, so that one purge deletes a webhook with its failures, and fences out whoever delivers it.
const WebhooksStream = "WEBHOOKS"

// WebhooksChangedSubject is where event-fanouts hear that a webhook may need an owner, or has gone. It is
// outside every stream.
const WebhooksChangedSubject = "runmesh.fanouts.webhooks"

const webhooksPrefix = "runmesh.webhooks."

func webhooks() jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: WebhooksStream, Subjects: []string{webhooksPrefix + ">"}, Discard: jetstream.DiscardNew, AllowRollup: true}
}

// WebhookSubject holds a webhook's record.
func WebhookSubject(tenant, id string) string {
	return webhooksPrefix + tenant + "." + id + ".record"
}

// WebhookFailureSubject holds one failure of a webhook, at an event of a run.
func WebhookFailureSubject(tenant, id, run, failure string) string {
	return webhooksPrefix + tenant + "." + id + ".failure." + run + "." + failure
}

// WebhookSubjects matches all that is stored of a webhook.
func WebhookSubjects(tenant, id string) string {
	return webhooksPrefix + tenant + "." + id + ".>"
}

// FanoutSubject is where an event-fanout answers for as long as it delivers webhooks.
func FanoutSubject(id string) string {
	return "runmesh.fanouts.alive." + id
}
