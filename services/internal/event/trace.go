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

// TraceRank places a trace evenly in [0, 1), for sampling.
func TraceRank(traceID string) float64 {
	const digits = 12
	rank, _ := strconv.ParseUint(traceID[max(len(traceID)-digits, 0):], 16, 64)
	return float64(rank) / (1 << (4 * digits))
}

// Traceparent returns the W3C header that names an event's span.
func Traceparent(e *eventv1.Event, sampled bool) string {
	flags := "00"
	if sampled {
		flags = "01"
	}
	return "00-" + e.GetTraceId() + "-" + SpanID(e) + "-" + flags
}
