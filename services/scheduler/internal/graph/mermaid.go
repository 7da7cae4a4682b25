package graph

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
)

// Mermaid draws a graph as a flowchart. Its ids are its own, so the author's text is only in captions.
func Mermaid(graph *workflowv1.Graph) string {
	c := &chart{}
	c.line("flowchart TD")
	c.depth++
	if graph.GetOnComplete() == nil && graph.GetOnError() == nil && graph.GetFinally() == nil {
		c.list(graph.GetSteps())
		return c.text.String()
	}
	steps := c.frame(caption(graph.GetName()), func() { c.list(graph.GetSteps()) })
	var handlers []string
	handle := func(name string, list *workflowv1.StepList, after ...string) {
		if list == nil {
			return
		}
		id := c.frame(caption(name), func() { c.list(list) })
		for _, earlier := range after {
			c.line("%s -.-> %s", earlier, id)
		}
		handlers = append(handlers, id)
	}
	handle("on_complete", graph.GetOnComplete(), steps)
	handle("on_error", graph.GetOnError(), steps)
	handle("finally", graph.GetFinally(), append([]string{steps}, handlers...)...)
	return c.text.String()
}

type chart struct {
	text  strings.Builder
	depth int
	ids   int
}

func (c *chart) line(format string, args ...any) {
	fmt.Fprintf(&c.text, strings.Repeat("  ", c.depth)+format+"\n", args...)
}

func (c *chart) newID() string {
	c.ids++
	return fmt.Sprintf("n%d", c.ids)
}

// frame draws a box around what inside draws, and returns its id.
func (c *chart) frame(title string, inside func()) string {
	id := c.newID()
	c.line("subgraph %s [%s]", id, title)
	c.depth++
	c.line("direction TB")
	inside()
	c.depth--
	c.line("end")
	return id
}

// list draws the steps of a group together, where the first of them stands.
func (c *chart) list(list *workflowv1.StepList) {
	groups := map[string][]*workflowv1.Node{}
	for _, node := range list.GetNodes() {
		groups[node.GetGroup()] = append(groups[node.GetGroup()], node)
	}
	ids := map[string]string{}
	for _, node := range list.GetNodes() {
		if members := groups[node.GetGroup()]; node.GetGroup() == "" {
			ids[node.GetId()] = c.node(node)
		} else if node == members[0] {
			id := c.frame(caption(node.GetGroup()), func() {
				for _, member := range members {
					ids[member.GetId()] = c.node(member)
				}
			})
			c.line("style %s stroke-dasharray: 4", id)
		}
	}
	for _, edge := range list.GetEdges() {
		c.line("%s --> %s", ids[edge.GetFrom()], ids[edge.GetTo()])
	}
}

func (c *chart) node(node *workflowv1.Node) string {
	lines := []string{cmp.Or(node.GetLabel(), node.GetId()), strings.TrimSpace(node.GetKind() + " " + bare(node.GetDetail()))}
	if node.GetCondition() != "" {
		lines = append(lines, "if "+bare(node.GetCondition()))
	}
	if review := node.GetReview(); strings.EqualFold(review, "true") {
		lines = append(lines, "reviewed")
	} else if review != "" {
		lines = append(lines, "reviewed if "+bare(review))
	}
	if len(node.GetLists()) == 0 {
		id := c.newID()
		c.line(cmp.Or(shapes[node.GetKind()], "%s[%s]"), id, caption(lines...))
		return id
	}
	// Mermaid leaves room for one line above a frame's content.
	return c.frame(caption(strings.Join(lines, " · ")), func() {
		for _, list := range node.GetLists() {
			switch {
			case node.GetKind() != "branch":
				c.list(list)
			case list.GetWhen() == "":
				c.frame(caption("otherwise"), func() { c.list(list) })
			default:
				c.frame(caption("when "+bare(list.GetWhen())), func() { c.list(list) })
			}
		}
	})
}

// shapes sets apart the kinds that wait, and child runs.
var shapes = map[string]string{"approval": "%s{{%s}}", "wait": "%s([%s])", "sleep": "%s([%s])", "workflow": "%s[[%s]]"}

// bare drops the braces of expressions.
var bare = strings.NewReplacer("${{", "", " }}", "").Replace

// caption quotes lines of text. All that Mermaid, Markdown, HTML or a terminal could act on is written
// as an entity.
func caption(lines ...string) string {
	const longest = 100
	escaped := make([]string, len(lines))
	for i, line := range lines {
		runes := []rune(strings.Join(strings.Fields(line), " "))
		if len(runes) > longest {
			runes = append(runes[:longest], '…')
		}
		for at, r := range runes {
			if isPlain(runes, at) {
				escaped[i] += string(r)
			} else {
				escaped[i] += fmt.Sprintf("#%d;", r)
			}
		}
		// Mermaid finds this keyword even inside quotes.
		escaped[i] = strings.ReplaceAll(escaped[i], "direction ", "direction#32;")
	}
	return `"` + strings.Join(escaped, "<br>") + `"`
}

func isPlain(runes []rune, at int) bool {
	isWord := func(i int) bool {
		return i >= 0 && i < len(runes) && unicode.In(runes[i], unicode.Letter, unicode.Number, unicode.Mark)
	}
	switch r := runes[at]; {
	case strings.ContainsRune("_-.", r):
		return isWord(at-1) && isWord(at+1)
	case r > unicode.MaxASCII:
		// Mermaid marks its entities with the last two.
		return unicode.IsGraphic(r) && r != 'ﬂ' && r != '¶'
	default:
		return isWord(at) || strings.ContainsRune(" ,?'/()", r)
	}
}
