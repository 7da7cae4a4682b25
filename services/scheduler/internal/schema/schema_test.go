package schema_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
)

func check(t *testing.T, text, value string) error {
	t.Helper()
	compiled, err := schema.Compile(text)
	require.NoError(t, err)
	return compiled.Check(value)
}

func list(count int, item string) string {
	return "[" + strings.Repeat(item+",", count-1) + item + "]"
}

func TestEachKindOfKeywordWorksBehindTheMeter(t *testing.T) {
	for _, c := range []struct{ schema, good, bad, message string }{
		{`{"required":["a"],"properties":{"a":{"type":"integer"}}}`, `{"a":1}`, `{"a":"1"}`, `at '/a': got string, want integer`},
		{`{"$defs":{"n":{"minimum":1}},"items":{"$ref":"#/$defs/n"}}`, `[1]`, `[1,0]`, `at '/1': must be at least 1`},
		{`{"properties":{"next":{"$ref":"#"}},"additionalProperties":false}`, `{"next":{}}`, `{"next":{"x":1}}`, `at '/next': additional properties 'x' not allowed`},
		{`{"allOf":[{"properties":{"a":true}}],"unevaluatedProperties":false}`, `{"a":1}`, `{"b":1}`, `at '/b': false schema`},
		{`{"prefixItems":[{}],"unevaluatedItems":false}`, `[1]`, `[1,2]`, `at '/1': false schema`},
		{`{"oneOf":[{"const":1},{"enum":[1,2]}]}`, `2`, `1`, `subschemas 0, 1 matched`},
		{`{"not":{"pattern":"^a"}}`, `"b"`, `"a"`, `'not' failed`},
		{`{"propertyNames":{"maxLength":1}}`, `{"a":1}`, `{"ab":1}`, `maxLength`},
		{`{"$schema":"http://json-schema.org/draft-07/schema#","items":[{"format":"email"}]}`, `["a@b.c"]`, `["a"]`, `is not valid email`},
		{`{"$ref":"https://json-schema.org/draft/2020-12/schema"}`, `{"items":{"type":"null"}}`, `{"items":{"type":1}}`, `at '/items/type'`},
		{`{"anyOf":[{"items":{"type":"string"}},{"minItems":1}],"maxItems":2000}`, list(2000, "1"), list(2001, "1"), `maxItems`},
	} {
		assert.NoError(t, check(t, c.schema, c.good), c.schema)
		assert.ErrorContains(t, check(t, c.schema, c.bad), c.message, c.schema)
	}
}

func TestASchemaReachesNothingOutsideItself(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the schema made a request") }))
	defer server.Close()
	path := filepath.Join(t.TempDir(), "other.json")
	require.NoError(t, os.WriteFile(path, []byte("{}"), 0o600))

	for _, text := range []string{
		`{"$ref":"` + server.URL + `"}`, `{"$schema":"` + server.URL + `"}`, `{"$id":"` + server.URL + `/a","items":{"$ref":"b"}}`,
		`{"$ref":"file://` + path + `"}`, `{"$ref":"` + path + `"}`, `{"$ref":"other.json"}`,
	} {
		_, err := schema.Compile(text)
		assert.ErrorContains(t, err, "can refer to nothing outside itself", text)
	}
}

func TestASchemaThatIsCostlyToCompileIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		`{"allOf":` + list(5001, "{}") + `}`:                  "over the limit of 5000 parts",
		`{"minimum":1e999999999}`:                             "a number with thousands of digits",
		`{"pattern":"` + strings.Repeat("a{999}", 200) + `"}`: "its patterns are over the limit",
		`{"$dynamicAnchor":"a"}`:                              "$dynamicAnchor is not supported",
	} {
		_, err := schema.Compile(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestACostlyCheckIsCutShort(t *testing.T) {
	doubling := `{"$ref":"#/$defs/60","$defs":{"0":{}`
	for i := 1; i <= 60; i++ {
		doubling += fmt.Sprintf(`,"%d":{"allOf":[{"$ref":"#/$defs/%d"},{"$ref":"#/$defs/%[2]d"}]}`, i, i-1)
	}
	// A long text makes each step count for more, which keeps the test quick.
	long := `"` + strings.Repeat("x", 1<<16) + `"`
	for text, value := range map[string]string{
		doubling + "}}": long,
		`{"not":{"$ref":"#/$defs/t"},"$defs":{"t":{"items":{"allOf":[{"$ref":"#/$defs/t"},{"$ref":"#/$defs/t"}]}}}}`: strings.Repeat("[", 60) + long + strings.Repeat("]", 60),
		`{"pattern":"(.*x){1000}(.*x){1000}y"}`: long,
		`{"minimum":1}`:                         `1e999999999`,
		`{"uniqueItems":true}`:                  `[1e999999,2e999999]`,
	} {
		assert.ErrorContains(t, check(t, text, value), "checking this value is over the limit of", text)
	}
	assert.ErrorContains(t, check(t, `{"$ref":"#"}`, `1`), "cycle")
}

func TestALongListGivesItsFirstFailures(t *testing.T) {
	compiled, err := schema.Compile(`{"items":{"type":"string"}}`)
	require.NoError(t, err)
	err = compiled.Check(list(20_000, "1"))
	require.ErrorContains(t, err, "at '/0': got number, want string; at '/1': ")
	assert.Less(t, len(err.Error()), 500)
	assert.NoError(t, compiled.Check(list(20_000, `""`)))
}

func TestAFailureQuotesNoValue(t *testing.T) {
	const text = `{"$schema":"http://json-schema.org/draft-07/schema#","additionalProperties":{"allOf":[
		{"pattern":"^a"},{"format":"email"},{"minimum":900},{"maximum":1.5},{"exclusiveMinimum":900},{"exclusiveMaximum":1},{"multipleOf":2}]}}`
	assert.EqualError(t, check(t, text, `{"card":"777"}`), "at '/card': does not match pattern '^a'; at '/card': is not valid email")
	err := check(t, text, `{"pin":777}`)
	require.ErrorContains(t, err, "at '/pin': must be at most 1.5")
	assert.NotContains(t, err.Error(), "777")
}
