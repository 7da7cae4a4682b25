package config

import "github.com/runmesh/runmesh/services/internal/yamldoc"

// E2B configures the e2b driver.
type E2B struct {
	Hosted
	// SandboxURL is where calls into sandboxes go. The default is each sandbox's own address.
	SandboxURL string `yaml:"sandbox_url"`
	// DesktopImage is the template of a desktop sandbox that names none. The default is desktop.
	DesktopImage string `yaml:"desktop_image"`
}

// CheckYAML refuses settings that no call could succeed with.
func (e *E2B) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	e.check(node, problems, "E2B_API_KEY")
	if _, err := ParseBaseURL(e.SandboxURL); err != nil && e.SandboxURL != "" {
		problems.Add(node.At("sandbox_url"), "sandbox_url %v", err)
	}
}
