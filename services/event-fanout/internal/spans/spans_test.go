package spans

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
)

func TestANameThatAModelMadeUpIsContent(t *testing.T) {
	for _, content := range []bool{false, true} {
		r := New(Options{Content: content})
		var ended []*Span
		for _, text := range []string{
			`{"call": {"id": "c"}, "toolStarted": {"name": "look(private)"}}`,
			`{"call": {"id": "c"}, "toolFailed": {"name": "look(private)", "outcome": "OUTCOME_NOT_FOUND"}}`,
		} {
			e := &eventv1.Event{}
			require.NoError(t, protojson.Unmarshal([]byte(text), e))
			ended = r.Fold(e)
		}
		require.Len(t, ended, 1)
		if content {
			assert.Equal(t, "execute_tool look(private)", ended[0].GetName())
		} else {
			assert.NotContains(t, fmt.Sprint(ended[0].Span), "private")
		}
	}
}

func TestTextAndReasoningAlwaysHaveContent(t *testing.T) {
	said := &modelv1.Message{}
	require.NoError(t, protojson.Unmarshal([]byte(`{"parts": [{"thinking": {}}, {"text": ""}]}`), said))
	assert.JSONEq(t, `[{"type": "reasoning", "content": ""}, {"type": "text", "content": ""}]`, jsontext.Of(partsOf(said)))
}
