package tenanttest

import (
	"bufio"
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

const (
	short     = `{name: short, steps: [{id: a, set: "${{ input }}"}]}`
	elsewhere = `{name: other, steps: [{id: a, set: 1}]}`
)

// cursor returns that of now.
func (u user) cursor() (now string) {
	ctx, stop := context.WithCancel(u.rig.t.Context())
	defer stop()
	_ = u.ListenAll(ctx, &client.Listeners{}, client.WatchAllOptions{OnCursor: func(cursor string) { now = cursor; stop() }})
	require.NotEmpty(u.rig.t, now)
	return now
}

// first returns the first events of a watch across runs.
func (u user) first(count int, options client.WatchAllOptions) (events []*eventv1.Event, _ error) {
	for e, err := range u.WatchAll(u.rig.t.Context(), options) {
		if events = append(events, e); err != nil || len(events) == count {
			return events, err
		}
	}
	return events, nil
}

func (u user) complete(source string, input any) string {
	run := u.start(source, client.StartOptions{Input: input})
	u.output(run)
	return run
}

func TestAWatchAcrossRunsHasItsTenantsEventsThroughARestart(t *testing.T) {
	r := newRig(t, "redact: {keys: [password]}")
	ada, eve := r.user("alpha", "ada", developer), r.user("beta", "eve", developer)
	start, large := ada.cursor(), strings.Repeat("x", 100<<10)
	eve.complete(short, nil)
	ada.complete(elsewhere, nil)
	runs := []string{ada.complete(short, map[string]string{"password": "hunter2-hunter2"})}

	var got []*eventv1.Event
	for e, err := range ada.WatchAll(t.Context(), client.WatchAllOptions{Workflow: "short", Types: []string{"run.*"}, Cursor: start}) {
		require.NoError(t, err)
		if got = append(got, e); len(got) == 2 {
			r.restart()
			runs = append(runs, r.as(ada.token).complete(short, map[string]string{"text": large}))
		} else if len(got) == 4 {
			break
		}
	}
	for i, e := range got {
		assert.Equal(t, []string{runs[i/2], []string{"run.started", "run.completed"}[i%2]}, []string{e.GetRunId(), e.GetType()})
	}
	assert.JSONEq(t, `{"password": "[redacted]"}`, got[0].GetRunStarted().GetInput().GetText())
	assert.Contains(t, got[2].GetRunStarted().GetInput().GetText(), large)

	after, err := ada.first(1, client.WatchAllOptions{Cursor: got[2].GetCursor()})
	require.NoError(t, err)
	assert.Equal(t, []any{runs[1], int64(2)}, []any{after[0].GetRunId(), after[0].GetSeq()})
	assertCode(t, codes.InvalidArgument, errorOf(r.as(eve.token).first(1, client.WatchAllOptions{Cursor: start})), "another tenant's cursor")
	assertCode(t, codes.InvalidArgument, errorOf(ada.first(1, client.WatchAllOptions{Cursor: "7"})), "a made-up cursor")
}

func TestTheStreamOfAllRunsResumesFromLastEventID(t *testing.T) {
	r := newRig(t, "")
	frames := func(count int, headers ...string) (lines []string) {
		body := bufio.NewScanner(r.send(r.Token, "GET /v1/events/stream?types=run.started", "", headers...).body)
		for len(lines) < count && body.Scan() {
			lines = append(lines, body.Text())
		}
		return lines
	}
	start := frames(1)[0]
	run := r.root.complete(short, nil)
	lines := frames(5, "Last-Event-ID", strings.TrimPrefix(start, "id: "))
	require.Len(t, lines, 5)
	assert.Equal(t, []string{start, "", "event: run.started"}, []string{lines[0], lines[1], lines[3]})
	assert.Contains(t, lines[4], run)
	assert.Contains(t, lines[4], `"cursor":"`+strings.TrimPrefix(lines[2], "id: ")+`"`)
	assert.Equal(t, http.StatusBadRequest, r.send(r.Token, "GET /v1/events/stream?cursor=nonsense", "").code)
}
