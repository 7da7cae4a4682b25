package topology

import "strings"

const subscriberPrefix = "subscriber."

// The calls that subscribers may make, each followed by a consumer's name.
const (
	ConsumerCreate = "$JS.API.CONSUMER.CREATE." + EventsStream + "."
	ConsumerInfo   = "$JS.API.CONSUMER.INFO." + EventsStream + "."
	ConsumerNext   = "$JS.API.CONSUMER.MSG.NEXT." + EventsStream + "."
	ConsumerDelete = "$JS.API.CONSUMER.DELETE." + EventsStream + "."
)

// ConsumerRequest takes the place of ConsumerCreate on the way from a subscriber's account to the
// mesh's. The event-fanout answers it, since permissions see a request's subject and not its body.
const ConsumerRequest = "runmesh.subscribers.create."

// Subscriber is a NATS user that may read one tenant's events through one consumer.
type Subscriber struct {
	Tenant string
	Name   string
	// KeyID is the API key that issued its credentials, and is empty for the operator's first token.
	KeyID string
}

// ParseSubscriber is the inverse of User.
func ParseSubscriber(user string) (Subscriber, bool) {
	rest, ok := strings.CutPrefix(user, subscriberPrefix)
	tenant, name, _ := strings.Cut(rest, ".")
	name, keyID, keyed := strings.Cut(name, ".")
	return Subscriber{tenant, name, keyID}, ok && ValidName(tenant) && ValidName(name) && (!keyed || ValidName(keyID))
}

// User is the name with which it connects.
func (s Subscriber) User() string {
	return strings.TrimSuffix(subscriberPrefix+s.Tenant+"."+s.Name+"."+s.KeyID, ".")
}

// Consumer is the name of its consumer, which a new key takes over. No tenant's name holds a "+".
func (s Subscriber) Consumer() string { return s.Tenant + "+" + s.Name }

// Subjects matches the events that it may read.
func (s Subscriber) Subjects() string { return eventsPrefix + s.Tenant + ".>" }

// InboxPrefix starts the subjects on which it gets replies, which nobody else may read.
func (s Subscriber) InboxPrefix() string { return "_INBOX_" + s.Consumer() }

// AllowSubscribe lists what it may subscribe to.
func (s Subscriber) AllowSubscribe() []string { return []string{s.InboxPrefix() + ".>"} }

// AllowPublish lists what it may publish to: the calls that make, read and drop its consumer.
func (s Subscriber) AllowPublish() []string {
	consumer := s.Consumer()
	return []string{
		ConsumerCreate + consumer + "." + s.Subjects(),
		ConsumerInfo + consumer,
		ConsumerNext + consumer,
		ConsumerDelete + consumer,
		// An acknowledgement can also ask for the next message. Its two forms differ only in length, so
		// with fewer wildcards the long form would match the short one of any other consumer.
		"$JS.ACK." + EventsStream + "." + consumer + ".*.*.*.*.*",
		"$JS.ACK.*.*." + EventsStream + "." + consumer + ".*.*.*.*.>",
	}
}
