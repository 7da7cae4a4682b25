package client

import (
	"testing"

	"github.com/stretchr/testify/assert"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

func TestReplayedTextIsGivenOnce(t *testing.T) {
	given := givenBytes{}
	news := func(eventType string, attempt int32, offset int64, text string) string {
		delta := &eventv1.TextDelta{Offset: offset, Text: text}
		event := &eventv1.Event{Type: eventType, Call: &eventv1.Call{Id: "c", Attempt: attempt}}
		switch eventType {
		case "delta.text":
			event.Payload = &eventv1.Event_DeltaText{DeltaText: delta}
		case "delta.thinking":
			event.Payload = &eventv1.Event_DeltaThinking{DeltaThinking: delta}
		}
		if !given.trim(event) {
			return "dropped"
		}
		assert.Equal(t, offset+int64(len(text)), delta.GetOffset()+int64(len(delta.GetText())), "the piece ends where it did")
		return delta.GetText()
	}
	assert.Equal(t, "naïve", news("delta.text", 1, 0, "naïve"))
	assert.Equal(t, "dropped", news("delta.text", 1, 0, "na"))
	assert.Equal(t, " 日本", news("delta.text", 1, 2, "ïve 日本"))
	assert.Equal(t, "hm", news("delta.thinking", 1, 0, "hm"), "each track has its own count")
	assert.Equal(t, "again", news("delta.text", 2, 0, "again"), "and so has each attempt")
	news("sandbox.checkpointed", 1, 0, "")
	assert.Equal(t, "dropped", news("delta.text", 1, 0, "na"), "an attempt goes on after a checkpoint")
	news("delta.reset", 1, 0, "")
	assert.Equal(t, "anew", news("delta.text", 1, 0, "anew"))
}
