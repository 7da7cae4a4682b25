package graph_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/scheduler/internal/graph"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func graphOf(t *testing.T, source string) *workflowv1.Graph {
	t.Helper()
	definition, err := workflow.Parse("name: test\n"+source, config.Default().Limits, nil)
	require.NoError(t, err)
	return graph.Of(definition)
}

const nested = `
uses: [shared]
steps:
  - {id: fetch, tool: borrowed, label: Fetch tickets, group: Intake}
  - {id: paid, wait: {event: paid}, needs: [], group: " ", label: " "}
  - id: sorted
    needs: [fetch, paid]
    group: Intake
    map: ${{ steps.fetch }}
    do:
      - id: route
        branch:
          - {when: "${{ item.urgent }}", do: [{id: ask, approval: {message: Page?}}]}
          - {do: [{id: read, agent: reader, prompt: hi}, {id: file, workflow: archive, if: "${{ index > 0 }}"}]}
on_error: [{id: why, log: failed}]
finally: [{id: tidy, run: ls}]
`

func TestNodesHaveThePathsThatEventsGive(t *testing.T) {
	g := graphOf(t, nested)
	var paths []string
	var walk func(lists ...*workflowv1.StepList)
	walk = func(lists ...*workflowv1.StepList) {
		for _, list := range lists {
			for _, node := range list.GetNodes() {
				paths = append(paths, node.GetPath())
				walk(node.GetLists()...)
			}
		}
	}
	walk(g.GetSteps(), g.GetOnComplete(), g.GetOnError(), g.GetFinally())
	assert.Equal(t, strings.Fields("fetch paid sorted sorted.route sorted.route.ask sorted.route.read sorted.route.file on_error.why finally.tidy"), paths)
}

func TestMermaid(t *testing.T) {
	assert.Equal(t, `flowchart TD
  subgraph n1 ["test"]
    direction TB
    subgraph n2 ["Intake"]
      direction TB
      n3["Fetch tickets<br>tool borrowed"]
      subgraph n4 ["sorted · map steps.fetch"]
        direction TB
        subgraph n5 ["route · branch"]
          direction TB
          subgraph n6 ["when item.urgent"]
            direction TB
            n7{{"ask<br>approval"}}
          end
          subgraph n8 ["otherwise"]
            direction TB
            n9["read<br>agent reader"]
            n10[["file<br>workflow archive<br>if index #62; 0"]]
            n9 --> n10
          end
        end
      end
    end
    style n2 stroke-dasharray: 4
    n11(["paid<br>wait paid"])
    n3 --> n4
    n11 --> n4
  end
  subgraph n12 ["on_error"]
    direction TB
    n13["why<br>log"]
  end
  n1 -.-> n12
  subgraph n14 ["finally"]
    direction TB
    n15["tidy<br>run"]
  end
  n1 -.-> n14
  n12 -.-> n14
`, graph.Mermaid(graphOf(t, nested)))
}

func TestAnAgentsStepShowsItsReviewAndItsAnswersSchema(t *testing.T) {
	g := graphOf(t, `
agents: {a: {model: m, output_schema: {type: integer}}}
steps:
  - {id: always, agent: a, prompt: p, review: true}
  - {id: sometimes, agent: "${{ input }}", prompt: p, review: "${{ output.json }}"}
`)
	assert.Contains(t, graph.Mermaid(g), `["always<br>agent a<br>reviewed"]`)
	assert.Contains(t, graph.Mermaid(g), `["sometimes<br>agent input<br>reviewed if output.json"]`)
	known, unknown := g.GetSteps().GetNodes()[0].GetOutputSchema().GetText(), g.GetSteps().GetNodes()[1].GetOutputSchema().GetText()
	assert.Contains(t, known, `"json":{"anyOf":[{"type":"integer"},{"type":"null"}]}`)
	assert.NotContains(t, known, `"report"`)
	assert.Contains(t, unknown, `"json":{}`)
	assert.Contains(t, unknown, `"report"`)
}

func TestTheAuthorsTextStaysTextInMermaid(t *testing.T) {
	for label, want := range map[string]string{
		"\"] --> x\nclick n1":   "#34;#93; #45;#45;#62; x click n1",
		"<b>`*a*` _b_ &lt; #1;": "#60;b#62;#96;#42;a#42;#96; #95;b#95; #38;lt#59; #35;1#59;",
		"%%{init}%% $$x$$ fa:x": "#37;#37;#123;init#125;#37;#37; #36;#36;x#36;#36; fa#58;x",
		"direction LR":          "direction#32;LR",
		"前 é\x1b\u202e":         "前 é#27;#8238;",
	} {
		g := &workflowv1.Graph{Steps: &workflowv1.StepList{Nodes: []*workflowv1.Node{{Id: "end", Kind: "set", Label: label}}}}
		assert.Equal(t, "flowchart TD\n  n1[\""+want+"<br>set\"]\n", graph.Mermaid(g))
	}
}

func TestOutputSchemas(t *testing.T) {
	const (
		tools   = "tools: {t: {worker: q, output_schema: {$ref: '#/$defs/n', $defs: {n: {type: integer}}}}}\n"
		call    = "{id: 前, tool: t}"
		failure = `{"kind":"workflow","code":"failed","message":"no","step":"a"}`
	)
	for _, c := range []struct{ step, good, bad string }{
		{"tool: t", `1`, `"1"`},
		{"tool: t, output_schema: {const: 2}", `2`, `1`},
		{"tool: run_code", `{"stdout":"","stderr":"","exit_code":0}`, `{}`},
		{"run: ls", `{"stdout":"","stderr":"","exit_code":0,"attachments":[]}`, `{"stdout":"","stderr":"","exit_code":0}`},
		{"approval: {message: m}", `{"approved":true,"approver":"ops","comment":"","data":null}`, `true`},
		{"sleep: 1s", `null`, `1`},
		{"sequence: [{id: b, run: ls}, " + call + "]", `1`, `null`},
		{"sequence: [{id: b, tool: t, if: false}]", `null`, `"1"`},
		{"sequence: [{id: b, tool: t, continue_on_error: true}]", `{"error":{"code":"failed","message":"no"}}`, `null`},
		{"parallel: [" + call + ", {id: b, log: hi}]", `{"前":1,"b":null}`, `{"前":1}`},
		{"parallel: [" + call + ", {id: b, log: hi}], strategy: race", `{"前":1}`, `{"前":"1"}`},
		{"parallel: [" + call + "], strategy: all_settled", `{"前":{"status":"failed","error":` + failure + `}}`, `{"前":{"status":"completed","output":"1"}}`},
		{"branch: [{when: true, do: [" + call + "]}]", `null`, `"1"`},
		{"branch: [{when: true, do: [{id: b, fail: no}]}, {do: [" + call + "]}]", `1`, `null`},
		{"loop: {times: 0}, do: [" + call + "]", `{"iterations":0,"exit_reason":"times","last":null,"results":[]}`, `{"iterations":1,"exit_reason":"times","last":1,"results":["1"]}`},
		{"map: [], do: [" + call + "]", `[1]`, `[{"error":` + failure + `}]`},
		{"map: [], tolerate: 1, do: [" + call + "]", `[1,{"error":` + failure + `}]`, `["1"]`},
		{"loop: {times: 1}, do: [{id: b, set: 1, output_schema: {$id: 'urn:a'}}]", `{"iterations":1,"exit_reason":"times","last":1,"results":[1]}`, `1`},
	} {
		g := graphOf(t, tools+"steps: [{id: a, "+c.step+"}]")
		for text, format := range map[string]string{g.GetSteps().GetNodes()[0].GetOutputSchema().GetText(): "%s", g.GetOutputSchema().GetText(): `{"a":%s}`} {
			compiled, err := schema.Compile(text)
			require.NoError(t, err, text)
			assert.NoError(t, compiled.Check(fmt.Sprintf(format, c.good)), c.step)
			assert.Error(t, compiled.Check(fmt.Sprintf(format, c.bad)), c.step)
		}
	}
}

func TestRepeatedSchemasCannotMakeAGraphHuge(t *testing.T) {
	step := "{id: a, tool: t}"
	for range 12 {
		step = "{id: a, loop: {times: 1}, do: [" + step + "]}"
	}
	g := graphOf(t, "tools: {t: {worker: q, output_schema: {description: "+strings.Repeat("x", 100_000)+"}}}\nsteps: ["+step+"]")
	assert.Less(t, proto.Size(g), 3<<20)
}
