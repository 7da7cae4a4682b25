package event

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// TraceID returns that of a run at the top.
func TraceID(run string) string {
	sum := sha256.Sum256([]byte(run))
	return hex.EncodeToString(sum[:16])
}

// SpanID returns the id of the span that an event belongs to. It follows from the event's place
// alone, so every service can tell it, and a delta has that of its attempt.
func SpanID(e *eventv1.Event) string {
	sum := sha256.Sum256([]byte(e.GetRunId() + "\x00" + e.GetStep() + "\x00" + e.GetAgent() + "\x00" + e.GetCall().GetId() + "\x00" + strconv.Itoa(int(e.GetCall().GetAttempt()))))
	return hex.EncodeToString(sum[:8])
}
