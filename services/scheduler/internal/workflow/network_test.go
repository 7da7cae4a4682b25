package workflow_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func withSandbox(sandbox string) (*workflow.Workflow, error) {
	return workflow.Parse("name: n\nsteps: [{id: a, run: ls}]\nsandbox: "+sandbox, limits, nil)
}

func TestEachFormOfANetwork(t *testing.T) {
	for sandbox, want := range map[string]*workflow.Network{
		`{}`:                   nil,
		`{network: deny-all}`:  {},
		`{network: allow-all}`: {Hosts: []workflow.HostRule{{Host: "*"}}},
		`{network: {allow: ["*.a.test", "[::1]:80"]}}`:               {Hosts: []workflow.HostRule{{Host: "*.a.test"}, {Host: "[::1]:80"}}},
		`{network: {allow: {a.test: , b.test: {headers: {K: $V}}}}}`: {Hosts: []workflow.HostRule{{Host: "a.test"}, {Host: "b.test", Headers: map[string]string{"K": "$V"}}}},
	} {
		definition, err := withSandbox(sandbox)
		require.NoError(t, err, sandbox)
		assert.Equal(t, want, definition.Sandbox.Network, sandbox)
	}
}

func TestMistakesInANetworkAreNamed(t *testing.T) {
	for sandbox, want := range map[string]string{
		`{network: all}`:                                    "expected deny-all, allow-all or a map",
		`{network: {allow: a.test}}`:                        "a list or a map of hosts",
		`{network: {allow: ["https://a.test"]}}`:            "is not a host",
		`{network: {allow: ["a.*.test"]}}`:                  "is not a host",
		`{network: {allow: {a.test: {header: {}}}}}`:        `did you mean "headers"`,
		`{network: {allow: {a.test: {headers: {a b: c}}}}}`: "must have a plain name",
		`{network: {subnets: {deny: [10.0.0.1/8]}}}`:        "is ambiguous",
		`{network: {subnets: {deny: [null]}}}`:              "a subnet is empty",
		`{secrets: [A], placeholders: {A: x}}`:              "is set twice",
	} {
		_, err := withSandbox(sandbox)
		assert.ErrorContains(t, err, want, sandbox)
	}
}
