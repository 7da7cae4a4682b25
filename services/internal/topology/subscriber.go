package topology

import "strings"

const subscriberPrefix = "subscriber."

// Subscriber is a NATS user that may read one tenant's events through one consumer.
type Subscriber struct {
	Tenant string
	Name   string
}

// ParseSubscriber is the inverse of User.
func ParseSubscriber(user string) (Subscriber, bool) {
	rest, ok := strings.CutPrefix(user, subscriberPrefix)
	tenant, name, _ := strings.Cut(rest, ".")
	return Subscriber{tenant, name}, ok && ValidName(tenant) && ValidName(name)
}

// User is the name with which it connects.
func (s Subscriber) User() string { return subscriberPrefix + s.Tenant + "." + s.Name }

// Consumer is the name of its consumer. No tenant's name holds a "+".
func (s Subscriber) Consumer() string { return s.Tenant + "+" + s.Name }

// Subjects matches the events that it may read.
func (s Subscriber) Subjects() string { return eventsPrefix + s.Tenant + ".>" }

// InboxPrefix starts the subjects on which it gets replies, which nobody else may read.
func (s Subscriber) InboxPrefix() string { return "_INBOX_" + s.Consumer() }

// AllowSubscribe lists what it may subscribe to.
func (s Subscriber) AllowSubscribe() []string { return []string{s.InboxPrefix() + ".>"} }

// AllowPublish lists what it may publish to: the calls that make, read and drop its consumer.
func (s Subscriber) AllowPublish() []string {
	consumer := EventsStream + "." + s.Consumer()
	return []string{
		"$JS.API.CONSUMER.CREATE." + consumer + "." + s.Subjects(),
		"$JS.API.CONSUMER.INFO." + consumer,
		"$JS.API.CONSUMER.MSG.NEXT." + consumer,
		"$JS.API.CONSUMER.DELETE." + consumer,
		"$JS.ACK." + consumer + ".>",
		"$JS.ACK.*.*." + consumer + ".>",
	}
}
