package clienttest

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/apijson"
	"github.com/runmesh/runmesh/pkg/client"
)

func TestRecordersAreFlushedHoweverAWatchCloses(t *testing.T) {
	c := connect(t)
	run := c.Run(finish(t, c, start(t, c, echo, map[string]any{"text": "two\nlines", "n": int64(9007199254740993)})).GetId())
	events := all(t, run.Events(t.Context(), client.EventsOptions{}))
	listen := func(ctx context.Context, options client.WatchOptions, atStep func() error) error {
		var listeners client.Listeners
		listeners.On("step.started", func(context.Context, *eventv1.Event) error { return atStep() })
		return run.Listen(ctx, &listeners, options)
	}

	for name, closing := range map[string]struct {
		recorded int
		watch    func(client.WatchOptions)
	}{
		"the run ends": {len(events), func(options client.WatchOptions) { all(t, run.Watch(t.Context(), options)) }},
		"the loop breaks": {1, func(options client.WatchOptions) {
			for _, err := range run.Watch(t.Context(), options) {
				require.NoError(t, err)
				break
			}
		}},
		"a listener fails as a lost connection would": {2, func(options client.WatchOptions) {
			assert.Equal(t, errCut, listen(t.Context(), options, func() error { return errCut }))
		}},
		"a listener panics": {2, func(options client.WatchOptions) {
			assert.Panics(t, func() { _ = listen(t.Context(), options, func() error { panic("oops") }) })
		}},
		"the context ends": {2, func(options client.WatchOptions) {
			ctx, abort := context.WithCancel(t.Context())
			defer abort()
			assert.Equal(t, context.Canceled, listen(ctx, options, func() error { abort(); return nil }))
		}},
	} {
		var (
			file   strings.Builder
			memory client.MemoryRecorder
		)
		closing.watch(client.WatchOptions{Recorders: []client.Recorder{client.NewJSONLinesRecorder(&file), &memory}})
		require.Len(t, memory.Events(), closing.recorded, name)
		require.Equal(t, closing.recorded, strings.Count(file.String(), "\n"), name)
		for i, line := range strings.Split(strings.TrimSpace(file.String()), "\n") {
			var read eventv1.Event
			require.NoError(t, apijson.Unmarshal([]byte(line), &read))
			assert.True(t, proto.Equal(events[i], &read) && proto.Equal(events[i], memory.Events()[i]), "%s: %s", name, line)
		}
	}
}

func TestARecordedLineIsTheJSONOfTheAPI(t *testing.T) {
	c := connect(t)
	input := json.RawMessage(`{"z":1.0,"a":[null,9007199254740993,"é\n<b>"],"text":{"text":""},"large":"` + strings.Repeat("x", 100_000) + `"}`)
	run := c.Run(finish(t, c, start(t, c, echo, input)).GetId())
	var recorded, served strings.Builder
	all(t, run.Watch(t.Context(), client.WatchOptions{Recorders: []client.Recorder{client.NewJSONLinesRecorder(&recorded)}}))
	for _, event := range all(t, run.Events(t.Context(), client.EventsOptions{})) {
		line, err := apijson.Marshal(event)
		require.NoError(t, err)
		served.Write(append(line, '\n'))
	}
	assert.Equal(t, served.String(), recorded.String())
	assert.Contains(t, recorded.String(), `"input":`+string(input))
	assert.NotNil(t, all(t, run.Events(t.Context(), client.EventsOptions{KeepReferences: true}))[0].GetReference())
}

func TestARecorderThatCannotWriteSaysSoOnce(t *testing.T) {
	c := connect(t)
	full := errors.New("the disk is full")
	for want, input := range map[string]string{"flush the events": "short", "record run.started": strings.Repeat("long", 4<<10)} {
		reader, broken := io.Pipe()
		reader.CloseWithError(full)
		run := c.Run(start(t, c, echo, input).GetId())
		var last error
		for _, last = range run.Watch(t.Context(), client.WatchOptions{Recorders: []client.Recorder{client.NewJSONLinesRecorder(broken)}}) {
			continue
		}
		assert.ErrorIs(t, last, full)
		assert.EqualError(t, last, want+" of run "+run.ID+": the disk is full")
	}
}

func TestAnAbortLeavesTheRunGoing(t *testing.T) {
	c := connect(t)
	run := c.Run(start(t, c, `{name: w, steps: [{id: ask, approval: {message: Sure?}}]}`, nil).GetId())
	ctx, abort := context.WithCancel(t.Context())
	defer abort()
	var listeners client.Listeners
	listeners.Once("approval.*", func(context.Context, *eventv1.Event) error {
		abort()
		return nil
	})
	assert.ErrorIs(t, run.Listen(ctx, &listeners, client.WatchOptions{}), context.Canceled)
	assert.Len(t, all(t, run.Approvals(t.Context())), 1)

	_, err := run.Cancel(t.Context(), client.CancelOptions{})
	require.NoError(t, err)
	ended, err := run.Wait(t.Context())
	require.NoError(t, err)
	assert.Equal(t, runv1.RunStatus_RUN_STATUS_CANCELLED, ended.GetStatus())
}
