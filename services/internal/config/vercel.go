package config

import "github.com/runmesh/runmesh/services/internal/yamldoc"

// Vercel configures the vercel driver.
type Vercel struct {
	Hosted
	// Team and Project are the ids of where sandboxes are made. Both are required.
	Team    string `yaml:"team"`
	Project string `yaml:"project"`
}

// CheckYAML refuses settings that no call could succeed with.
func (v *Vercel) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	v.check(node, problems, "VERCEL_TOKEN")
	if v.Team == "" {
		problems.Add(node.At("team"), `the vercel driver needs a "team": the id in the team's settings, which starts with team_`)
	}
	if v.Project == "" {
		problems.Add(node.At("project"), `the vercel driver needs a "project": the id in the project's settings, which starts with prj_`)
	}
}
