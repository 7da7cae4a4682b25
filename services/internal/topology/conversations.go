package topology

import "github.com/nats-io/nats.go/jetstream"

// ConversationsStream holds the histories of `conversation` keys. The scheduler writes it.
const ConversationsStream = "CONVERSATIONS"

const conversationsPrefix = "runmesh.conversations."

func conversations() jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: ConversationsStream, Subjects: []string{conversationsPrefix + ">"}, AllowRollup: true}
}

// ConversationSubject holds the head of a conversation, given the digest of its name. The subjects
// below it hold its messages.
func ConversationSubject(tenant, digest string) string {
	return conversationsPrefix + tenant + "." + digest
}
