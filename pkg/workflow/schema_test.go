package workflow

import (
	"encoding/json"
	"math/big"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type base struct {
	Count json.Number `json:"count"`
}

type assorted struct {
	base
	Bytes    []byte
	Raw      *json.RawMessage
	Big      *big.Int
	Address  netip.Addr
	Time     time.Time
	Later    *time.Time
	Nested   map[string]map[string][]byte
	Optional string   `json:"optional,omitempty"`
	Hidden   chan int `json:"-"`
}

func TestASchemaAdmitsWhatEncodingJSONWrites(t *testing.T) {
	asJSON := func(value any) any {
		text, err := json.Marshal(value)
		require.NoError(t, err)
		decoded, err := jsonschema.UnmarshalJSON(strings.NewReader(string(text)))
		require.NoError(t, err)
		return decoded
	}
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("assorted.json", asJSON(SchemaOf[assorted]())))
	schema := compiler.MustCompile("assorted.json")

	full := assorted{
		base: base{"1.5"}, Bytes: []byte{0}, Raw: new(json.RawMessage(`{"a":1}`)), Big: big.NewInt(7), Address: netip.IPv6Loopback(),
		Later: new(time.Time), Nested: map[string]map[string][]byte{"nil": nil, "full": {"a": {1}}}, Optional: "set",
	}
	assert.NoError(t, schema.Validate(asJSON(assorted{})))
	assert.NoError(t, schema.Validate(asJSON(full)))
	for _, key := range []string{"count", "Bytes", "Address", "Time", "Later", "Nested", "optional", "unknown"} {
		wrong := asJSON(full).(map[string]any)
		wrong[key] = true
		assert.Error(t, schema.Validate(wrong), key)
	}
}

func TestATypeWithNoTrueSchemaIsRefused(t *testing.T) {
	type tree struct{ Children map[string]tree }
	type quoted struct {
		ID int64 `json:"id,string"`
	}
	type wrapped struct {
		base `json:"base"`
	}
	for want, schema := range map[string]Schema{"cycle": SchemaOf[tree](), "the option string": SchemaOf[[]quoted](), "embeds base": SchemaOf[wrapped]()} {
		_, err := schema.MarshalJSON()
		assert.ErrorContains(t, err, want)
	}
}
