package mesh

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// leastGarbage is how much a service may make before it is collected, however little is live.
	leastGarbage = 64 << 20
	// mostGarbage is how much it may make beside a larger heap, which is mostly NATS's subjects, down to leastPercent of that.
	mostGarbage               = 192 << 20
	leastPercent, mostPercent = 40, 800
)

// paceCollector keeps a busy server with a small heap from collecting many times a second, and one with
// a large heap from doubling it. It leaves a GOGC that the operator has set alone.
var paceCollector = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		pace(100)
	}
})

// pace looks at the heap again after the next collection.
func pace(percent uint64) {
	runtime.AddCleanup(new(*int), func(was uint64) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(live)
		// A change stops the world, so small ones are rounded away.
		size := max(live[0].Value.Uint64(), 1)
		percent := min(max((min(max(size, leastGarbage), mostGarbage)*100/size+19)/20*20, leastPercent), mostPercent)
		if percent != was {
			debug.SetGCPercent(int(percent))
		}
		pace(percent)
	}, percent)
}
