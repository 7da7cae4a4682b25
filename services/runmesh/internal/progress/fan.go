package progress

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

// fewItems is how many items of a map, or passes of a loop, are still shown one by one.
const fewItems = 5

// fan counts the items of a map, or the passes of a loop. No event says that an item has ended, so
// one counts as done while none of its steps is open.
type fan struct {
	loop bool
	// total is known only for a map.
	total, begun int
	// open has the count of open steps of each item that has any.
	open map[int]int
	// spoilt has the items that failed or were cancelled.
	spoilt   map[int]bool
	failures int
	// toldTime is when a view last wrote the count.
	toldTime time.Time
}

func (f *fan) folded() bool {
	return f != nil && max(f.total, f.begun) > fewItems
}

func (f *fan) String() string {
	done := f.begun - len(f.open) - len(f.spoilt)
	count := fmt.Sprintf("%s of %s", humanize.Comma(int64(done)), counted(f.total, "item", "items"))
	if f.loop {
		count = counted(done, "pass", "passes")
	}
	some := func(n int, what string) string {
		if n == 0 {
			return ""
		}
		return counted(n, what, what)
	}
	return terminal.Facts(count, some(f.failures, "failed"), some(len(f.spoilt)-f.failures, "cancelled"))
}

func counted(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(int64(n)) + " " + many
}

// count takes an event of one of an item's own steps.
func (f *fan) count(item int, event *eventv1.Event) {
	failure := event.GetStepFailed()
	switch {
	case f.spoilt[item]:
	case event.GetStepStarted().GetAttempt() == 1:
		f.begun = max(f.begun, item+1)
		f.open[item]++
	case event.GetStepSkipped() != nil:
		f.begun = max(f.begun, item+1)
	case event.GetStepCompleted() != nil, failure.GetContinued():
		if f.open[item]--; f.open[item] <= 0 {
			delete(f.open, item)
		}
	case failure != nil, event.GetStepCancelled() != nil:
		if f.spoilt[item] = true; failure != nil {
			f.failures++
		}
		delete(f.open, item)
	}
}

// fans has the maps and loops that are running, by path.
type fans map[string]*fan

func (fs fans) apply(event *eventv1.Event) {
	if forked := event.GetRunForked(); forked != nil {
		for _, f := range fs {
			if f.toldTime = event.GetTime().AsTime(); forked.GetSource().GetRetry() && !f.loop {
				// A retry runs these items again.
				f.spoilt, f.failures = map[int]bool{}, 0
			}
		}
	}
	path := event.GetStep()
	if owner, item := ownerOf(path); fs[owner] != nil {
		fs[owner].count(item, event)
	}
	if started := event.GetStepStarted(); started.GetKind() == "map" || started.GetKind() == "loop" {
		items, _ := jsontext.Items(started.GetInput().GetText())
		fs[path] = &fan{loop: started.GetKind() == "loop", total: len(items), open: map[int]int{}, spoilt: map[int]bool{}, toldTime: event.GetTime().AsTime()}
	} else if endsStep(event) {
		delete(fs, path)
	}
}

// foldedAround returns the outermost folded fan that a step is in, and its path, or nil.
func (fs fans) foldedAround(path string) (*fan, string) {
	for i, c := range path {
		if c == '[' && fs[path[:i]].folded() {
			return fs[path[:i]], path[:i]
		}
	}
	return nil, ""
}

// ownerOf returns "sorted" and 3 for "sorted[3].read". The owner of a step at the top is empty.
func ownerOf(path string) (owner string, item int) {
	owner = path[:max(strings.LastIndexByte(path, '.'), 0)]
	if bracket := strings.LastIndexByte(owner, '['); bracket >= 0 && strings.HasSuffix(owner, "]") {
		item, _ = strconv.Atoi(owner[bracket+1 : len(owner)-1])
		owner = owner[:bracket]
	}
	return owner, item
}

func endsStep(event *eventv1.Event) bool {
	return event.GetStepCompleted() != nil || event.GetStepFailed() != nil || event.GetStepCancelled() != nil
}
