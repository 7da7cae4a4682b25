package delta

import (
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
)

// Decode reads a message from a run's delta subject, or an answer from its replay subject. It
// reports false for anything else, such as NATS's notice that nobody answers.
func Decode(data []byte) (*effectv1.LiveDelta, bool) {
	live := &effectv1.LiveDelta{}
	if proto.Unmarshal(data, live) != nil {
		return nil, false
	}
	_, ok := pieceOf(live.GetEvent())
	return live, ok || live.GetEvent().GetDeltaReset() != nil
}

// Receiver puts one attempt's deltas in order for one watcher, from live pieces and replays that
// may repeat, overlap and leave gaps. The zero value is ready for use.
type Receiver struct {
	tracks map[trackID]progress
	resets int32
}

// progress counts the bytes of a track that were passed on, and those that are known to exist.
type progress struct {
	passed, exist int64
}

// Follow is told each delta's count of resets, so that a lost reset is made up for by the next piece.
// It reports whether the delta is of the attempt's latest start, and whether that start is new.
func (r *Receiver) Follow(resets int32) (current, restarted bool) {
	if restarted = resets > r.resets; restarted {
		r.tracks, r.resets = nil, resets
	}
	return resets == r.resets, restarted
}

// Accept returns the part of a delta that comes next, or nil if it has none. It never changes the
// delta, which other watchers may share.
func (r *Receiver) Accept(e *eventv1.Event) *eventv1.Event {
	p, ok := pieceOf(e)
	if !ok {
		return nil
	}
	if r.tracks == nil {
		r.tracks = map[trackID]progress{}
	}
	was := r.tracks[p.track]
	now := progress{was.passed, max(was.exist, p.to)}
	if p.from <= was.passed {
		now.passed = max(was.passed, p.to)
	}
	r.tracks[p.track] = now
	if now.passed == was.passed {
		return nil
	}
	return trim(e, was.passed-p.from)
}

// Behind reports whether a piece was missed, which only a replay brings back.
func (r *Receiver) Behind() bool {
	for _, track := range r.tracks {
		if track.passed < track.exist {
			return true
		}
	}
	return false
}

// Begun reports whether Accept has returned anything.
func (r *Receiver) Begun() bool {
	for _, track := range r.tracks {
		if track.passed > 0 {
			return true
		}
	}
	return false
}

// piece is the range of a track that a delta holds.
type piece struct {
	track    trackID
	from, to int64
}

func pieceOf(e *eventv1.Event) (piece, bool) {
	switch kind, words, output := contentOf(e); {
	case words != nil:
		return piece{trackID{kind, words.GetIndex()}, words.GetOffset(), words.GetOffset() + int64(len(words.GetText()))}, true
	case output != nil:
		return piece{trackID{kind: kind}, output.GetOffset(), output.GetOffset() + int64(len(output.GetData()))}, true
	default:
		return piece{}, false
	}
}

// trim returns a delta without its first bytes.
func trim(e *eventv1.Event, count int64) *eventv1.Event {
	if count == 0 {
		return e
	}
	e = proto.CloneOf(e)
	if _, words, output := contentOf(e); words != nil {
		words.Offset, words.Text = words.GetOffset()+count, words.GetText()[count:]
	} else {
		output.Offset, output.Data = output.GetOffset()+count, output.GetData()[count:]
	}
	return e
}

func contentOf(e *eventv1.Event) (kind, *eventv1.TextDelta, *eventv1.OutputDelta) {
	switch payload := e.GetPayload().(type) {
	case *eventv1.Event_DeltaText:
		return text, payload.DeltaText, nil
	case *eventv1.Event_DeltaThinking:
		return thinking, payload.DeltaThinking, nil
	case *eventv1.Event_DeltaToolInput:
		return toolInput, payload.DeltaToolInput, nil
	case *eventv1.Event_DeltaStdout:
		return stdout, nil, payload.DeltaStdout
	case *eventv1.Event_DeltaStderr:
		return stderr, nil, payload.DeltaStderr
	default:
		return 0, nil, nil
	}
}
