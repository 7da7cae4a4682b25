package responses

import (
	"slices"

	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// output sorts events into items. By the specification either an event's index or its id does that,
// but servers leave out, repeat and change both.
type output struct {
	live  provider.Live
	items []*growing
	calls int
}

func (o *output) start(first item, index *int) *growing {
	g := &growing{index: index, live: o.live.Text}
	g.Type, g.ID, g.CallID, g.Name, g.Phase = first.Type, first.ID, first.CallID, first.Name, first.Phase
	switch first.Type {
	case reasoningItem:
		g.live = o.live.Thinking
	case callItem:
		call := o.calls
		o.calls++
		g.live = func(piece string) { o.live.ToolInput(call, piece) }
	}
	o.items = append(o.items, g)
	return g
}

// announce starts an item, unless it is only being announced again.
func (o *output) announce(first item, index *int) {
	if n := len(o.items); n > 0 && first.ID != "" {
		if last := o.items[n-1]; !last.done && last.streamed.Len() == 0 && last.is(first, index) {
			return
		}
	}
	o.start(first, index).announced = first.text()
}

// open returns the unfinished item that an event is about, which may have to be started.
func (o *output) open(about item, index *int) *growing {
	if g := o.find(about, index); g != nil {
		return g
	}
	return o.start(about, index)
}

// find returns the unfinished item that is most like an event's, and of equals the latest, or nil.
func (o *output) find(about item, index *int) (best *growing) {
	bestScore := -1
	for _, g := range slices.Backward(o.items) {
		if g.done || g.Type != about.Type || differ(g.CallID, about.CallID) && !same(g.ID, about.ID) {
			continue
		}
		if score := g.likeness(about, index); score > bestScore {
			best, bestScore = g, score
		}
	}
	return best
}

// finish ends an item. One that is only said again must not count twice, or a call would run twice.
func (o *output) finish(whole item, index *int) {
	if whole.ID+whole.CallID != "" && !slices.ContainsFunc(o.items, func(g *growing) bool { return !g.done && g.is(whole, index) }) &&
		slices.ContainsFunc(o.items, func(g *growing) bool { return g.is(whole, index) && g.text() == whole.text() }) {
		return
	}
	g := o.open(whole, index)
	g.settle(whole)
	g.done = true
}

// conclude takes the finished response's output, unless it lacks something that was streamed.
func (o *output) conclude(final []item) {
	final = slices.DeleteFunc(final, func(i item) bool { return !i.known() })
	streamed, spare := map[string][]*growing{}, map[string]int{}
	for _, whole := range final {
		spare[whole.Type]++
	}
	for _, g := range o.items {
		streamed[g.Type] = append(streamed[g.Type], g)
		if spare[g.Type]--; spare[g.Type] < 0 {
			return
		}
	}
	o.items = nil
	for _, whole := range final {
		if waiting := streamed[whole.Type]; len(waiting) > 0 {
			o.items, streamed[whole.Type] = append(o.items, waiting[0]), waiting[1:]
		} else {
			o.start(whole, nil)
		}
		o.items[len(o.items)-1].settle(whole)
	}
}

// is reports whether nothing tells an item from this one.
func (g *growing) is(other item, index *int) bool {
	return g.Type == other.Type && g.ID == other.ID && g.CallID == other.CallID && g.Name == other.Name &&
		(g.index == nil || index == nil || *g.index == *index)
}

// likeness weighs the signs that an event is about this item. It is negative if they all speak against.
func (g *growing) likeness(about item, index *int) (score int) {
	indexed := g.index != nil && index != nil
	if same(g.CallID, about.CallID) {
		score += 4
	}
	if same(g.ID, about.ID) {
		score += 2
	}
	if indexed && *g.index == *index {
		score++
	}
	if score == 0 && indexed && differ(g.ID, about.ID) {
		return -1
	}
	return score
}

func same(a, b string) bool   { return a != "" && a == b }
func differ(a, b string) bool { return a != "" && b != "" && a != b }
