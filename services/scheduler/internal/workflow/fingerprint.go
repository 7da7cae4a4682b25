package workflow

import (
	"crypto/sha256"
	"slices"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Fingerprint is the same for two steps, agents or tools that are written alike, in whatever layout.
type Fingerprint [sha256.Size]byte

// apart are the keys that only describe a step, and those that hold steps, which have their own fingerprints.
var apart = []string{"label", "group", "do", "sequence", "parallel"}

func fingerprintOf(node *yamldoc.Node) Fingerprint {
	return sha256.Sum256([]byte(essence(node)))
}

func essence(node *yamldoc.Node) string {
	var parts []string
	for _, field := range node.Fields {
		switch key := field.Key.Text; {
		case slices.Contains(apart, key):
		case key == "branch":
			for i, option := range field.Value.Items {
				parts = append(parts, jsontext.Array(jsontext.Of(i), essence(option)))
			}
		default:
			parts = append(parts, jsontext.Array(jsontext.Of(key), field.Value.JSON()))
		}
	}
	slices.Sort(parts)
	return jsontext.Array(parts...)
}
