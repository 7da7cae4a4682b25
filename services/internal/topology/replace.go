package topology

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Replace stores a message in place of those on its subject.
//
// Whatever may be purged must be replaced in this way, and never by MaxMsgsPerSubject. NATS does not
// record what a limit removes: after a crash it applies the limit again, and if the newer message has
// been purged, the older is back. A rollup is recorded, at the price of a second sync. A crash between
// the two leaves both messages, until the next Replace or purge.
func Replace(ctx context.Context, js jetstream.JetStream, subject string, data []byte, conditions ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	return js.PublishMsg(ctx, &nats.Msg{Subject: subject, Data: data, Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}, conditions...)
}

// Overtaken reports whether a write was refused because another came first, so that its caller should
// read again. A cluster has a code of its own for that, while the other write is still under way.
func Overtaken(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}
