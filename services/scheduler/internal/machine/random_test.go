package machine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const mostPasses = 2

// node is a step of a random workflow.
type node struct {
	id, kind  string
	needs     []int
	condition string
	attempts  int
	timeout   time.Duration
	continues bool

	// reads is the expression of a set or a tool.
	reads string
	// strategy is a parallel's, or the key that ends a loop.
	strategy                     string
	count, concurrency, tolerate int
	delay                        time.Duration
	cases                        []string
	lists                        [][]*node
}

type generator struct {
	*rand.Rand
	steps int
}

func pick[T any](g *generator, choices ...T) T {
	return choices[g.IntN(len(choices))]
}

// duration is odd enough that nothing else ends at the same time.
func (g *generator) duration() time.Duration {
	return time.Duration(1+g.IntN(90_000_000)) * time.Microsecond
}

func (g *generator) condition(readable []string) string {
	choices := []string{"true", "false"}
	for _, counter := range []string{"index", "pass.index"} {
		if slices.Contains(readable, counter) {
			choices = append(choices, counter+" % 2 == 0")
		}
	}
	return pick(g, choices...)
}

// list makes steps that each need some of those above, unless they are to start together.
func (g *generator) list(depth int, readable []string, together bool) []*node {
	nodes := make([]*node, 1+g.IntN(3))
	known := make([][]string, len(nodes))
	for i := range nodes {
		var needs []int
		known[i] = slices.Clone(readable)
		for j := range i {
			if !together && g.IntN(3) > 0 {
				needs, known[i] = append(needs, j), slices.Concat(known[i], known[j], []string{"steps." + nodes[j].id})
			}
		}
		nodes[i] = g.node(depth, known[i])
		nodes[i].needs = needs
	}
	return nodes
}

func (g *generator) node(depth int, readable []string) *node {
	g.steps++
	n := &node{
		id: fmt.Sprint("s", g.steps), kind: pick(g, "set", "tool", "tool", "sleep", "approval"), reads: pick(g, readable...),
		condition: pick(g, "true", "true", "true", g.condition(readable)), attempts: pick(g, 1, 1, 1, 2, 3), continues: g.IntN(4) == 0,
		count: g.IntN(4), concurrency: 1 + g.IntN(3), tolerate: g.IntN(2), delay: g.duration(),
	}
	if depth > 0 && g.IntN(4) > 0 {
		n.kind = pick(g, "sequence", "parallel", "parallel", "branch", "loop", "map")
	}
	if n.kind != "tool" && g.IntN(6) == 0 {
		n.timeout = g.duration()
	}
	lists := 1
	switch n.kind {
	case "set", "tool", "sleep", "approval":
		lists = 0
	case "parallel":
		n.strategy = pick(g, "all", "race", "all_settled")
	case "branch":
		n.cases, lists = []string{g.condition(readable), g.condition(readable)}, 2
	case "loop":
		n.strategy, readable = pick(g, "times", "while", "until"), slices.Concat(readable, []string{"pass.index", "pass.previous"})
	case "map":
		readable = slices.Concat(readable, []string{"item", "index"})
	}
	for range lists {
		n.lists = append(n.lists, g.list(depth-1, readable, n.kind == "parallel"))
	}
	return n
}

func listSource(nodes []*node) string {
	var steps []string
	for _, n := range nodes {
		var needs []string
		for _, needed := range n.needs {
			needs = append(needs, nodes[needed].id)
		}
		keys := fmt.Sprintf(`id: %s, needs: [%s], if: "${{ %s }}", retry: {attempts: %d, delay: 0s}, continue_on_error: %t`,
			n.id, strings.Join(needs, ", "), n.condition, n.attempts, n.continues)
		if n.timeout > 0 {
			keys += ", timeout: " + milliseconds(n.timeout)
		}
		steps = append(steps, "{"+keys+", "+n.action()+"}")
	}
	return "[" + strings.Join(steps, ",\n  ") + "]"
}

func milliseconds(d time.Duration) string {
	return fmt.Sprintf("%d.%03dms", d.Milliseconds(), d.Microseconds()%1000)
}

func (n *node) action() string {
	switch n.kind {
	case "set":
		return `set: "${{ ` + n.reads + ` }}"`
	case "tool":
		return `tool: echo, with: {v: "${{ ` + n.reads + ` }}"}`
	case "sleep":
		return "sleep: " + milliseconds(n.delay)
	case "approval":
		return "approval: {message: Go}"
	case "sequence":
		return "sequence: " + listSource(n.lists[0])
	case "parallel":
		return "strategy: " + n.strategy + ", parallel: " + listSource(n.lists[0])
	case "branch":
		return fmt.Sprintf(`branch: [{when: "${{ %s }}", do: %s}, {when: "${{ %s }}", do: %s}]`, n.cases[0], listSource(n.lists[0]), n.cases[1], listSource(n.lists[1]))
	case "loop":
		end := map[string]string{"times": "%d", "while": `"${{ pass.index < %d }}"`, "until": `"${{ pass.index == %d }}"`}[n.strategy]
		return fmt.Sprintf("loop: {%s: "+end+", max: %d, delay: %s}, do: %s", n.strategy, n.count, mostPasses, milliseconds(n.delay), listSource(n.lists[0]))
	default:
		return fmt.Sprintf(`map: "${{ lists.range(%d).map(n, n * 10) }}", concurrency: %d, tolerate: %d, do: %s`, n.count, n.concurrency, n.tolerate, listSource(n.lists[0]))
	}
}
