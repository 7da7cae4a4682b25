package scope_test

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/runmesh/runmesh/internal/scope"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]scope.Set{
		"*":                         scope.All(),
		"tools:github.*:*":          {"tools:github.*:invoke"},
		"net:API.Test.:connect":     {"net:api.test:connect"},
		"net:[2001:db8::1]:connect": {"net:[2001:db8::1]:connect"},
		"net:2001:db8::/32:connect": {"net:2001:db8::/32:connect"},
	} {
		got, err := scope.Parse(text)
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for text, want := range map[string]string{
		"tool:a:invoke":            "write tools:NAME:invoke",
		"tools::invoke":            "write tools:NAME:invoke",
		"tools:a":                  "ends in :invoke",
		"models:a:invoke":          "ends in :call",
		"models:a/b:call":          "only its provider",
		"tools:*_read:invoke":      "at the end",
		"net:api.*:connect":        "for its start",
		"net:*example.com:connect": "for its start",
		"net:a.test:443:connect":   "has a port",
	} {
		_, err := scope.Parse(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestAWildcardStopsAtItsKindAndItsDot(t *testing.T) {
	set := scope.Set{"net:*.example.com:connect", "tools:git*:invoke"}
	for wanted, allowed := range map[string]bool{
		"net:a.b.example.com:connect": true, "net:*.b.example.com:connect": true, "tools:github.*:invoke": true,
		"net:example.com:connect": false, "net:badexample.com:connect": false, "net:*:connect": false,
		"models:github:call": false, "tools:gi*:invoke": false,
	} {
		assert.Equal(t, allowed, set.Allows(wanted), wanted)
	}
}

func TestSetsCombineAsWhatTheyAllow(t *testing.T) {
	var patterns, names scope.Set
	for _, name := range []string{"a", "ab", "abc", "b"} {
		names = append(names, scope.Tools.Of(name), scope.Models.Of(name))
		patterns = append(patterns, scope.Tools.Of(name+"*"), scope.Models.Of(name+"*"))
	}
	for _, host := range []string{"test", "a.test", "b.a.test", "b.test"} {
		names, patterns = append(names, scope.Net.Of(host)), append(patterns, scope.Net.Of("*."+host))
	}
	patterns = append(append(patterns, names...), scope.All()...)
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() (set scope.Set) {
		for range random.IntN(6) {
			set = append(set, patterns[random.IntN(len(patterns))])
		}
		return set
	}
	for range 2000 {
		a, b := draw(), draw()
		for _, name := range names {
			assert.Equal(t, a.Allows(name) && b.Allows(name), a.Intersect(b).Allows(name), "%v and %v on %s", a, b, name)
			assert.Equal(t, a.Allows(name) || b.Allows(name), scope.Union(a, b).Allows(name), "%v or %v on %s", a, b, name)
		}
	}
}
