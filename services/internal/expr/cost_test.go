package expr_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/expr"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// evaluateOnText evaluates an expression in which doc is a mebibyte of text.
func evaluateOnText(source string) (string, error) {
	var problems yamldoc.Problems
	template := expr.Compile(&yamldoc.Node{Kind: yamldoc.String, Text: "${{ " + source + " }}"}, expr.Scope{Variables: []string{"doc"}}, &problems)
	if err := problems.Err(); err != nil {
		return "", err
	}
	return template.JSON(expr.Variables{"doc": expr.FromJSON(`"` + strings.Repeat("x", 1<<20) + `"`)})
}

// Each of these would take terabytes or hours, if it were paid for afterwards.
func TestACostlyCallIsRefusedBeforeItIsMade(t *testing.T) {
	const docs = "lists.range(2000).map(n, doc)"
	shared := "[" + docs + "].map(row, lists.range(2000).map(n, row))[0]"
	// The cost so far leaves little for going through a list, which keeps the test quick.
	spent := func(source string) string {
		return "lists.range(94).all(n, doc.trim() != '') && " + source + ".size() > 0"
	}
	for _, source := range []string{
		"doc.replace('', doc)",
		"doc.replace('x', doc)",
		"lists.range(99999).map(n, '').join(doc)",
		shared + "[0].join()",
		"'%s'.format([" + shared + "])",
		"toJSON(" + shared + ")",
		shared + " == " + shared,
		shared + " in [" + shared + "]",
		"lists.range(999999).distinct()",
		"lists.range(999999).hasAny(lists.range(999999))",
		docs + ".sort()",
		"doc.indexOf(doc.substring(500000) + 'y')",
		"doc.matches('(.*x){1000}y')",
		"'a'.matches(doc)",
		spent("doc.split('')"),
		spent("lists.range(999999)"),
		spent("[lists.range(999)].map(row, lists.range(999).map(n, row))[0].flatten()"),
		spent("lists.range(99999).map(n, size(doc))"),
		spent("lists.range(999).map(n, [" + strings.Repeat("1,", 1000) + "])"),
		spent("lists.range(999).filter(n, " + strings.Repeat("true && ", 500) + "true)"),
		"[[1]]" + strings.Repeat(".map(l, l + l)", 40),
		"['ab']" + strings.Repeat(".map(s, s + s)", 40),
	} {
		_, err := evaluateOnText(source)
		assert.ErrorContains(t, err, "over the cost limit of 10000000 operations", source)
	}
}

func TestOrdinaryWorkOnLargeValuesIsAllowed(t *testing.T) {
	for source, want := range map[string]string{
		"doc.replace('x', 'ab').upperAscii().size()":                "2097152",
		"doc.split('').size()":                                      "1048576",
		"doc.matches('^x+$') && doc.contains('xx') && doc != ''":    "true",
		"lists.range(20000).reverse().sort()[1]":                    "1",
		"lists.range(1000).map(n, n % 3).distinct()":                "[0,1,2]",
		"lists.range(9999).map(n, string(n)).join(',').size() > 0":  "true",
		"lists.range(9999).filter(n, doc == null || n == 5).size()": "1",
	} {
		got, err := evaluateOnText(source)
		require.NoError(t, err, source)
		assert.Equal(t, want, got, source)
	}
}

func TestTheExpressionsOfATemplateShareOneLimit(t *testing.T) {
	const half = "lists.range(60).all(n, doc.trim() != '')"
	_, err := evaluateOnText(half)
	require.NoError(t, err)
	_, err = evaluateOnText(half + " }} and ${{ " + half)
	assert.ErrorContains(t, err, "over the cost limit")
}

func TestAnExpressionWithTooManyPartsIsRefused(t *testing.T) {
	_, err := evaluateOnText("[" + strings.Repeat("[],", 2000) + "]")
	assert.ErrorContains(t, err, "it has 2001 parts, over the limit of 2000")
}

func FuzzTemplate(f *testing.F) {
	for _, text := range []string{
		"a ${{ input.a[2].map(k, k) }} ${{ '}}' + r'\\' }}", "${{ {'b': input.?z, 1: b'x'} }}", "${{ '%d %.2f %s'.format([1, 2.5, input]) }}",
		"${{ fromJSON(toJSON(input)).a.slice(0, 2).sort().reverse() }}", "${{ input.text.replace('1', '').split(' ').join('-').matches('^.+') }}",
		"${{ has(input.none) ? duration('1h') : type(input.huge) }}", "${{ input in [input] && [[1], 2].flatten().distinct().exists(n, n / 2 > 0.5) }}",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if value, err := evaluate(text); err == nil {
			assert.True(t, json.Valid([]byte(value)), value)
		} else if !strings.Contains(text, "internal error") {
			assert.NotContains(t, err.Error(), "internal error", "CEL recovered from a panic")
		}
	})
}
