package provider_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

func TestAnEffortSurvivesBeingTokens(t *testing.T) {
	for _, effort := range []string{"", "minimal", "low", "medium", "high", "xhigh", "max"} {
		tokens := provider.ThinkingTokens(&gatewayv1.Thinking{Effort: effort})
		assert.Equal(t, effort, provider.Effort(&gatewayv1.Thinking{Tokens: tokens}))
	}
	assert.Equal(t, "minimal", provider.Effort(&gatewayv1.Thinking{Tokens: 1}))
	assert.Equal(t, "max", provider.Effort(&gatewayv1.Thinking{Tokens: 1 << 30}))
}

func TestEditSchemaTouchesOnlyKeywords(t *testing.T) {
	const kept = `"default":{"title":9007199254740993},"properties":{"title":{"items":[{@"z":1.10},true]},"a":false}`
	edit := func(k *provider.Keywords) { k.Delete("title") }
	got := provider.EditSchema(`{"title":"x",`+strings.Replace(kept, "@", `"title":"y",`, 1)+`}`, edit)
	assert.Equal(t, "{"+strings.Replace(kept, "@", "", 1)+"}", got)

	deep := strings.Repeat(`{"title":"x","not":`, 1000) + "{}" + strings.Repeat("}", 1000)
	assert.Equal(t, deep, provider.EditSchema(deep, edit))
}

func TestObjectSchema(t *testing.T) {
	for schema, want := range map[string]string{
		`true`: `{"type":"object","properties":{}}`,
		`{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"n":{}},"required":["n"]}}}`: `{"type":"object","properties":{"n":{}},"required":["n"],
			"$defs":{"a":{"properties":{"n":{}},"required":["n"]}}}`,
		`{"oneOf":[{"properties":{"k":{"const":1}}},{"properties":{"k":{"const":2},"n":{}}}]}`: `{"type":"object",
			"description":"It must also fit {\"oneOf\":[{\"properties\":{\"k\":{\"const\":1}}},{\"properties\":{\"k\":{\"const\":2},\"n\":{}}}]}",
			"properties":{"k":{"anyOf":[{"const":1},{"const":2}]},"n":{}}}`,
	} {
		assert.JSONEq(t, want, string(provider.ObjectSchema(&gatewayv1.Tool{InputSchema: &corev1.Json{Text: schema}})))
	}
}
