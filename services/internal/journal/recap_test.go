package journal_test

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

// metered counts the reads of single messages.
type metered struct {
	jetstream.JetStream
	reads *atomic.Int64
}

type meteredStream struct {
	jetstream.Stream
	reads *atomic.Int64
}

func (m metered) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := m.JetStream.Stream(ctx, name)
	return meteredStream{stream, m.reads}, err
}

func (m meteredStream) GetMsg(ctx context.Context, sequence uint64, options ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	m.reads.Add(1)
	return m.Stream.GetMsg(ctx, sequence, options...)
}

func TestALongRunIsLoadedInFewReads(t *testing.T) {
	for name, c := range map[string]struct {
		padding, reloadEvery int
		mostReads            int64
	}{
		"one writer":                    {0, 1000, 28},
		"writers that take turns":       {0, 50, 28},
		"commits too large for a recap": {32 << 10, 1000, 230},
	} {
		t.Run(name, func(t *testing.T) {
			js := metered{meshtest.New(t).JetStream, new(atomic.Int64)}
			j := open(t, js)
			var tail *journal.Commit
			var steps []string
			for i := range 400 {
				steps = append(steps, strconv.Itoa(i)+strings.Repeat("x", c.padding))
				if tail = mustAdd(t, j, tail, steps[i]); (i+1)%c.reloadEvery == 0 {
					var err error
					tail, err = j.Tail(t.Context(), "acme", "run_1")
					require.NoError(t, err)
				}
			}
			assert.EqualValues(t, 399, tail.GetNumber())
			for _, after := range []int64{0, 127, 128, 129, 300} {
				js.reads.Store(0)
				got, err := read(t, j, after)
				require.NoError(t, err)
				assert.Equal(t, steps[after:], got)
				assert.LessOrEqual(t, js.reads.Load(), c.mostReads)
			}
		})
	}
}
