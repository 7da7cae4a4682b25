package jsontext_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/jsontext"
)

func TestAnObjectSurvivesBeingTakenApart(t *testing.T) {
	compact, err := jsontext.Compact(` {"z": 9007199254740993, "<a>": [1.10, {}], "": null} `)
	require.NoError(t, err)
	members, err := jsontext.Members(compact)
	require.NoError(t, err)
	assert.Equal(t, `{"z":9007199254740993,"<a>":[1.10,{}],"":null}`, jsontext.Object(members...))
}

func TestAMistakeHasItsLineAndColumn(t *testing.T) {
	_, err := jsontext.Compact("{\n \"é\": 1,}")
	assert.ErrorContains(t, err, "2:9: invalid character '}'")
}

func TestCommonSlipsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		" \n":              "it is empty",
		"```json\n{}\n```": "remove the Markdown code fence",
		"{} // none":       "JSON has no comments",
		"[1,\n]":           "remove the comma before it",
		"{“a”: 1}":         "plain double ones",
		"[-Infinity]":      "no NaN or Infinity",
		"[None]":           "write true, false or null",
	} {
		_, err := jsontext.Compact(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestOnlyRealNestingCountsAgainstTheLimit(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + `"\"[[["` + strings.Repeat("]", depth) }
	_, err := jsontext.Compact(nested(jsontext.MaxDepth))
	require.NoError(t, err)
	_, err = jsontext.Compact(nested(jsontext.MaxDepth + 1))
	assert.ErrorContains(t, err, "limit of 128 levels")
}
