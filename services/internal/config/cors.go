package config

import (
	"regexp"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// CORS says which other sites' pages may call the REST API.
type CORS struct {
	// Origins are written as browsers send them. The default is none.
	Origins []string `yaml:"origins"`
}

var originPattern = regexp.MustCompile(`^https?://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d+)?$`)

// CheckYAML refuses an origin that no browser would send.
func (*CORS) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	for _, origin := range node.At("origins").Items {
		if !originPattern.MatchString(origin.Text) {
			problems.Add(origin, "%s is not an origin; write it like https://app.example.com, in lower case and with no path or wildcard", origin)
		}
	}
}
