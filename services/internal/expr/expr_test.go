package expr_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

const input = `{"z":1,"a":[1,2.5,{"y":1,"x":2}],"id":9007199254740993,"huge":18446744073709551616,"text":"${{ 1 }}","none":null}`

func evaluate(text string) (string, error) {
	var problems yamldoc.Problems
	node := &yamldoc.Node{Kind: yamldoc.String, Text: text}
	template := expr.Compile(node, expr.Scope{Variables: []string{"input"}}, &problems)
	if err := problems.Err(); err != nil {
		return "", err
	}
	return template.JSON(expr.Variables{"input": expr.FromJSON(input)})
}

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		"${{ input }}":        input,
		"${{ input.id + 1 }}": "9007199254740994",
		"${{ [input.huge] }}": "[18446744073709551616]",
		"${{ [1.25 * 2, 7 / 2, 7 / 2.0, 1 - 0.5, 7 % 2] }}":    "[2.5,3,3.5,0.5,1]",
		"${{ [1 < 1.5, input.z == 1.0, input.none == null] }}": "[true,true,true]",
		"${{ input.text }}": `"${{ 1 }}"`,
		"a ${{ input.text }} ${{ input.a }} ${{ null }}":                        `"a ${{ 1 }} [1,2.5,{\"y\":1,\"x\":2}] null"`,
		"${{ '}}' + \"'\" }}${{ {'b': {'a': 1}} }}":                             `"}}'{\"b\":{\"a\":1}}"`,
		"${{ {'b': 1, 'a': 2} }}":                                               `{"a":2,"b":1}`,
		"${{ input.a[2].map(key, key) }}":                                       `["y","x"]`,
		"${{ input.a[2] == {'x': 2, 'y': 1} }}":                                 "true",
		"${{ {'x': 2, 'y': 1} == input.a[2] }}":                                 "true",
		"${{ [has(input.z), 'b' in input, size(input)] }}":                      "[true,false,6]",
		"${{ [input.?missing.orValue(3), input.?gone] }}":                       "[3,null]",
		"${{ [true ? 'a' : null, false ? input.gone : [1]] }}":                  `["a",[1]]`,
		"${{ fromJSON(toJSON(input)).id }}":                                     "9007199254740993",
		"${{ ('a,b'.split(',') + ['<c>']).reverse() }}":                         `["<c>","b","a"]`,
		"${{ timestamp('2020-01-01T00:00:00Z') + duration('1h') }}":             `"2020-01-01T01:00:00Z"`,
		"${{ lists.range(100000).filter(n, n % 2 == 0).map(n, n * 2).size() }}": "50000",
	} {
		got, err := evaluate(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
}

func TestAResultStopsGrowingAtItsLimit(t *testing.T) {
	variables := expr.Variables{"doc": expr.FromJSON(`"` + strings.Repeat("x", 1<<20) + `"`)}
	for _, text := range []string{"${{ lists.range(99999).map(n, {'doc': doc}) }}", strings.Repeat("${{ doc }}", 9)} {
		scope := expr.Scope{Variables: []string{"doc"}, Limit: 8 * units.MiB}
		_, err := expr.Compile(&yamldoc.Node{Kind: yamldoc.String, Text: text}, scope, &yamldoc.Problems{}).JSON(variables)
		assert.ErrorIs(t, err, expr.ErrTooLarge)
	}
}

func TestErrors(t *testing.T) {
	for text, want := range map[string]string{
		"${{ input.z":                "has no closing }}",
		"${{ 1 + }}":                 "it ends too soon",
		"${{ input.z = 1 }}":         "write ==",
		"${{ 4.0 % 2 }}":             "cannot compute double % int",
		"${{ }}":                     "the expression is empty",
		"${{ shout('a') }}":          `unknown function "shout"`,
		"${{ input.missing }}":       "${{ input.missing }}: no such key: missing",
		"${{ input.text + 1 }}":      "cannot compute string + int",
		"${{ input.huge + 1 }}":      "cannot compute number beyond 64 bits + int",
		"${{ input.id * input.id }}": "integer overflow",
		"${{ 1.0 / 0 }}":             "which JSON cannot hold",
		"${{ fromJSON('{') }}":       "fromJSON: ",
		"${{ [toJSON(lists.range(99999))].map(s, lists.range(9999).map(n, s + s)) }}": "over the cost limit",
	} {
		_, err := evaluate(text)
		assert.ErrorContains(t, err, want, text)
	}
}
