package yamldoc_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

func parse(text string) (*yamldoc.Node, error) {
	var problems yamldoc.Problems
	node := yamldoc.Parse(text, yamldoc.Limits{Depth: 8, Expanded: units.MiB}, &problems)
	return node, problems.Err()
}

func TestDocumentsReadAsYAML12(t *testing.T) {
	for text, want := range map[string]string{
		"[no, on, 2021-07-15, 1_000, 0b1, 12:30, .inf]":    `["no","on","2021-07-15","1_000","0b1","12:30",".inf"]`,
		"[010, 0o10, 0x1F, +1, 1e3, .5, 1., -1.10]":        `[10,8,31,1,1e3,0.5,1.0,-1.10]`,
		"[123456789012345678901234567890, '1', True]":      `[123456789012345678901234567890,"1",true]`,
		"a:\nb: ~\nc: 'null'\n1: !!str 2\nnull: x":         `{"a":null,"b":null,"c":"null","1":"2","null":"x"}`,
		"a: |\n  x\n   y\nb: >-\n  x\n  y\n":               `{"a":"x\n y\n","b":"x y"}`,
		"a: &x {k: 1, j: 2}\nb: {<<: *x, k: 3}":            `{"a":{"k":1,"j":2},"b":{"k":3,"j":2}}`,
		"\ufeff%YAML 1.2\r\n---\r\na: 1 # b\r\n...\r\n":    `{"a":1}`,
		"# only a comment":                                 `null`,
		"---\na: 1\n---\n":                                 `{"a":1}`,
		"{\n\t\"a\":[1,\"\\ud83c\\udf89\\/\"],\"b\":{}\n}": `{"a":[1,"🎉/"],"b":{}}`,
		"a: x\ty\nb: \"x\ty\"\nc: 1":                       `{"a":"x\ty","b":"x\ty","c":1}`,
		"a: x\u2028y\nb: 'x\u0085y'\nc: <<":                `{"a":"x\u2028y","b":"x` + "\u0085" + `y","c":"<<"}`,
		"a: ${{ x }} and ${{ y['z'] }}":                    `{"a":"${{ x }} and ${{ y['z'] }}"}`,
		"a: one\n  two\n\n  three\nb: x#y":                 `{"a":"one two\nthree","b":"x#y"}`,
	} {
		node, err := parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, node.JSON(), text)
	}
}

func TestMistakesNameTheirCause(t *testing.T) {
	for text, want := range map[string]string{
		"a:\n\tb: 1":                       "2:1: this line is indented with a tab",
		"a: 1\nb: Ticket: 7":               `2:10: this value holds a ":"`,
		"a: {b: ${{ x }}}":                 "put a value with ${{ }} in quotes",
		"a: 1\na: 2":                       `2:1: duplicate key "a"; it is also on line 1`,
		"a: *b":                            "1:4: unknown anchor 'b' referenced; put text that starts with * in quotes",
		"a: &a [*a]":                       "1:8: the alias *a is inside what it refers to",
		"```yaml\na: 1\n```":               "1:1: this line is a Markdown code fence",
		"a: 1\nb:\u00a02\nc: 3":            "no-break",
		"a: !important x":                  `1:4: unknown tag "!important"`,
		"a: 1\n---\nb: 2":                  "a second document starts here",
		"a: 'open":                         "1:4: the quote or bracket that opens here is never closed",
		"a: [1, 2\nb: 3":                   "1:4: the quote or bracket that opens here is never closed",
		"a: ! test -e x":                   "1:4: YAML drops this",
		"a: 1\nb: \x1b":                    "2:4: control characters are not allowed",
		"{\"a\": 1,\n \"é\": 1, \"a\": 2}": `2:10: duplicate key "a"`,
		"a: {{ x }}":                       "an expression is written ${{ … }}",
		strings.Repeat("[", 100_000):       "nest deeper here than the limit of 8 levels",
		strings.Repeat("[", 99) + strings.Repeat("]", 99): "1:9: lists and maps nest deeper here than the limit of 8 levels",
		strings.Repeat("- ", 1000) + "x":                  "limit of 8 levels",
		"a: &a [[[[[1]]]]]\nb: [[[*a]]]":                  "2:7: lists and maps nest deeper",
	} {
		_, err := parse(text)
		assert.ErrorContains(t, err, want, "%.40s", text)
	}
}

func TestAnAliasBombIsRefusedWithoutBeingExpanded(t *testing.T) {
	bomb := "l0: &l0 " + strings.Repeat("x", 1000) + "\n"
	for i := 1; i <= 6; i++ {
		bomb += fmt.Sprintf("l%d: &l%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*l%d,", i-1), 500))
	}
	_, err := parse(bomb)
	assert.EqualError(t, err, "3:5: with its aliases expanded, this is over the size limit of 1 MiB")
}

func TestDecodeReportsEveryMisfitAndKeepsDefaults(t *testing.T) {
	target := struct {
		Label string         `yaml:"label"`
		Kept  string         `yaml:"kept"`
		Count int            `yaml:"count"`
		Flag  bool           `yaml:"flag"`
		Size  units.Size     `yaml:"size"`
		Names []string       `yaml:"names"`
		Ages  map[string]int `yaml:"ages"`
	}{Kept: "default"}
	node, err := parse("label: 1.10\nkept:\ncount: 1.5\nflag: yes\nsize: big\nnames: one\nages: {a: 1}\nlable: x")
	require.NoError(t, err)

	problems := yamldoc.Problems{File: "f.yaml"}
	yamldoc.Decode(node, &target, &problems)
	assert.EqualError(t, problems.Err(), `f.yaml:3:8: expected a whole number, found "1.5"
f.yaml:4:7: expected true or false, found "yes"
f.yaml:5:7: "big" is not a size; write it like 512KiB, 64MiB or 1GiB
f.yaml:6:8: expected a list, found "one"
f.yaml:8:1: unknown key "lable"; did you mean "label"?`)
	assert.Equal(t, "1.10", target.Label)
	assert.Equal(t, "default", target.Kept)
	assert.Equal(t, map[string]int{"a": 1}, target.Ages)
}
