package client

import (
	"cmp"
	"regexp"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// givenBytes counts how much of each call's live output a watch has yielded, because a new
// connection gets it all again from offset 0.
type givenBytes map[attempt]map[track]int64

type attempt struct {
	call   string
	number int32
}

// track is one run of output within an attempt, such as its standard error.
type track struct {
	eventType string
	index     int32
}

var resetsOrEnds = regexp.MustCompile(`(reset|completed|failed)$`)

// trim cuts from a delta what was already given, and reports whether the event is still news.
func (g givenBytes) trim(event *eventv1.Event) bool {
	key := attempt{event.GetCall().GetId(), event.GetCall().GetAttempt()}
	if text := cmp.Or(event.GetDeltaText(), event.GetDeltaThinking(), event.GetDeltaToolInput()); text != nil {
		repeated := g.advance(key, track{event.GetType(), text.GetIndex()}, text.GetOffset(), len(text.GetText()))
		text.Offset, text.Text = text.GetOffset()+repeated, text.GetText()[repeated:]
		return text.GetText() != ""
	}
	if output := cmp.Or(event.GetDeltaStdout(), event.GetDeltaStderr()); output != nil {
		repeated := g.advance(key, track{eventType: event.GetType()}, output.GetOffset(), len(output.GetData()))
		output.Offset, output.Data = output.GetOffset()+repeated, output.GetData()[repeated:]
		return len(output.GetData()) > 0
	}
	if resetsOrEnds.MatchString(event.GetType()) {
		delete(g, key)
	}
	return true
}

// advance records a piece, and returns how many of its first bytes were given before.
func (g givenBytes) advance(key attempt, t track, offset int64, length int) int64 {
	if g[key] == nil {
		g[key] = map[track]int64{}
	}
	given := g[key][t]
	g[key][t] = max(given, offset+int64(length))
	return min(max(given-offset, 0), int64(length))
}
