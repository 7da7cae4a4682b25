package modelgateway

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

func limited(server *pt.Server, limits string) string {
	return fmt.Sprintf(`models:
  providers:
    first: {kind: openai, base_url: %[1]q, %[2]s}
    second: {kind: openai, base_url: %[1]q}
  aliases: {both: [first/m, second/m]}`, server.URL, limits)
}

func TestAProvidersConcurrencyHoldsAcrossGateways(t *testing.T) {
	var inFlight atomic.Int64
	partner := make(chan struct{})
	server := pt.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		assert.LessOrEqual(t, inFlight.Add(1), int64(2))
		// Calls end in pairs, so two must be able to be in flight.
		select {
		case partner <- struct{}{}:
		case <-partner:
		}
		inFlight.Add(-1)
		says("Hello.")(w, r)
	})
	first := start(t, limited(server, "concurrency: 2"), nil)
	var calls sync.WaitGroup
	for _, g := range []*gateway{first, startIn(t, first.mesh, nil)} {
		for range 6 {
			calls.Go(func() { assert.NotNil(t, g.generate("first/m").GetCompletion()) })
		}
	}
	calls.Wait()
}

func TestARateThatIsUsedUpPutsCallsOff(t *testing.T) {
	server := pt.Serve(t, says("Hello."))
	g := start(t, limited(server, "requests_per_minute: 2"), nil)
	assert.NotNil(t, g.generate("first/m").GetCompletion())
	assert.NotNil(t, startIn(t, g.mesh, nil).generate("first/m").GetCompletion())

	third := g.generate("first/m").GetFailure()
	assert.True(t, third.GetDeferred())
	assert.Contains(t, third.GetError().GetMessage(), "requests_per_minute")
	assert.LessOrEqual(t, third.GetRetryAfter().AsDuration(), 30*time.Second)
	assert.Len(t, server.Requests(), 2)

	assert.Equal(t, []string{"first/m REFUSED", "second/m SUCCEEDED"}, hops(g.generate("both").GetRecord()))
}

func TestATokenRateCountsWhatWasReallyUsed(t *testing.T) {
	server := pt.Serve(t, uses(1, 1, "stop"), uses(1, 1, "stop"), uses(1, 1, "stop"), uses(10, 900, "stop"))
	g := start(t, limited(server, "tokens_per_minute: 1000"), nil)
	for range 4 {
		assert.NotNil(t, g.must(g.under("first/m", 900)).GetCompletion())
	}
	assert.Contains(t, g.must(g.under("first/m", 900)).GetFailure().GetError().GetMessage(), "tokens_per_minute")
}

func TestCallsThatQueueForAProviderHoldNoBudget(t *testing.T) {
	arrived, leave := make(chan struct{}, 10), make(chan struct{})
	held := func(w http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		<-leave
		uses(1, 1, "stop")(w, r)
	}
	server := pt.Serve(t, held, uses(1, 1, "stop"))
	g := start(t, limited(server, "concurrency: 1"), nil)
	var calls sync.WaitGroup
	for range 10 {
		calls.Go(func() { assert.NotNil(t, g.must(g.under("first/m", 400, inTokens("", 1000))).GetCompletion()) })
	}
	<-arrived
	assert.NotNil(t, g.must(g.under("second/m", 400, inTokens("", 1000))).GetCompletion())
	close(leave)
	calls.Wait()
}
