package workflow

import (
	"context"
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/pkg/client"
)

func TestAStepIsWrittenAsAFileHasIt(t *testing.T) {
	for want, step := range map[string]Step{
		`{"set":null}`:                                          {Do: Set{}},
		`{"set":0,"needs":[]}`:                                  {Do: &Set{Value: 0}, DependsOn: []string{}},
		`{"set":9223372036854775807}`:                           {Do: Set{Value: int64(math.MaxInt64)}},
		`{"set":{"z":1.10,"a":"<b>"}}`:                          {Do: Set{Value: json.RawMessage(`{"z": 1.10, "a": "<b>"}`)}},
		`{"sleep":"0s"}`:                                        {Do: Sleep{}},
		`{"sleep":"0.0015ms"}`:                                  {Do: Sleep{For: 1500 * time.Nanosecond}},
		`{"sleep":"${{ input }}","timeout":"1h30m0s"}`:          {Do: Sleep{Expr: Expr("input")}, Timeout: 90 * time.Minute},
		`{"loop":{"times":0},"do":[]}`:                          {Do: Loop{Times: 0}},
		`{"fail":"","retry":{"delay":"0s"}}`:                    {Do: Fail{}, Retry: &Retry{Delay: new(time.Duration)}},
		`{"log":"a","if":"${{ (a || b) && !(c || d) }}"}`:       {Do: Log{Text: "a"}, When: " ${{a || b}}\n", Unless: "c || d"},
		`{"branch":[{"when":"${{ !(a) }}","do":[]},{"do":[]}]}`: {Do: Branch{Cases: []Case{{Unless: "${{ a }}"}, {}}}},
	} {
		file, err := Definition{Steps: []Step{step}}.MarshalJSON()
		require.NoError(t, err)
		assert.Equal(t, `{"steps":[`+want+`]}`, string(file))
	}
}

func TestAMistakeNamesItsField(t *testing.T) {
	handler := client.Handle("charge", func(context.Context, client.ToolCall, chan int) (any, error) { return nil, nil })
	for want, definition := range map[string]Definition{
		`Finally[0].Do.Steps[1]: the step has no Do`:            {Finally: []Step{{Do: Sequence{Steps: []Step{{Do: Set{}}, {ID: "b"}}}}}},
		`Steps[0].Do: the action is a nil pointer`:              {Steps: []Step{{Do: (*Run)(nil)}}},
		`Steps[0].Do.For: another field sets sleep too`:         {Steps: []Step{{Do: Sleep{Expr: "1s", For: time.Second}}}},
		`Output: json: unsupported type: func()`:                {Output: func() {}},
		`InputSchema: a Schema must come from SchemaOf`:         {InputSchema: Schema{}},
		`Tools["pay"]: its handler serves the tool "charge"`:    {Tools: map[string]ToolDefinition{"pay": {Handler: handler}}},
		`Tools["charge"].InputSchema: chan int has no schema: `: {Tools: map[string]ToolDefinition{"charge": {Handler: handler}}},
	} {
		_, err := definition.Source()
		assert.ErrorContains(t, err, want)
	}
}

func TestAHandlerGivesOnlyTheSchemasThatAreNotSet(t *testing.T) {
	file, err := Definition{Tools: map[string]ToolDefinition{
		"any": {Handler: client.Handle("any", func(context.Context, client.ToolCall, any) (any, error) { return nil, nil })},
		"own": {
			Handler:      client.Handle("own", func(context.Context, client.ToolCall, *struct{}) (chan int, error) { return nil, nil }),
			OutputSchema: true,
		},
	}}.MarshalJSON()
	require.NoError(t, err)
	assert.JSONEq(t, `{"tools": {"any": {}, "own": {"input_schema": {"type": "object", "additionalProperties": false}, "output_schema": true}}}`, string(file))
}
