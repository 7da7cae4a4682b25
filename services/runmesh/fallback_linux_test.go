package main

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
)

// TestAWatcherFollowsAnAliasToItsNextModel has both models begin with the same words, which a
// watcher that missed the reset would drop as a repetition.
func TestAWatcherFollowsAnAliasToItsNextModel(t *testing.T) {
	u := newUser(t)
	first := newHeldModel(t, func(int) map[string]any { panic(http.ErrAbortHandler) })
	second := newHeldModel(t, func(int) map[string]any { return nil })
	u.write("runmesh.yaml", fmt.Sprintf("models: {providers: {a: {kind: openai, base_url: %q}, b: {kind: openai, base_url: %q}}, aliases: {both: [a/m, b/m]}}", first.url, second.url))
	args, c := dev(u)
	u.start(args...).await("is ready")
	_, err := c.Register(t.Context(), oneQuestion)
	require.NoError(t, err)
	run, err := c.Start(t.Context(), "ask", client.StartOptions{Model: "both"})
	require.NoError(t, err)

	var seen []string
	held := []*heldModel{first, second}
	for event, err := range c.Watch(t.Context(), run.GetId(), client.WatchOptions{Types: []string{"delta.text", "model.completed"}}) {
		require.NoError(t, err)
		seen = append(seen, fmt.Sprint(event.GetType(), "#", event.GetCall().GetAttempt(), event.GetDeltaText().GetText()))
		if event.GetDeltaText() != nil {
			close(held[0].gate(0))
			held = held[1:]
		}
	}
	assert.Equal(t, []string{"delta.text#1Working.", "delta.reset#1", "delta.text#1Working.", "model.completed#1"}, seen)
}
