package config

import (
	"path"
	"regexp"
	"strings"

	"github.com/distribution/reference"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

var dockerName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`)

// Docker configures the docker driver.
type Docker struct {
	// Host is the socket of Docker or Podman. The default is unix:///var/run/docker.sock.
	Host string `yaml:"host"`
	// Image is for a sandbox that names none. The default is debian:stable-slim.
	Image string `yaml:"image"`
	// Runtime is one that the daemon has, like runsc for gVisor. The default is the daemon's own.
	Runtime string `yaml:"runtime"`
	// Network is the daemon's network for a sandbox with allow-all, which is refused without one.
	Network string `yaml:"network"`
}

// CheckYAML refuses settings that no sandbox could start with, or that would not isolate it.
func (d *Docker) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if socket, ok := strings.CutPrefix(d.Host, "unix://"); d.Host != "" && (!ok || !path.IsAbs(socket)) {
		problems.Add(node.At("host"), "host must be unix:// and the absolute path of a socket, like unix:///var/run/docker.sock")
	}
	if _, err := reference.ParseAnyReference(d.Image); err != nil && d.Image != "" {
		problems.Add(node.At("image"), "expected an image's name, like python:3.13-slim, found %.80q", d.Image)
	}
	if d.Runtime != "" && !dockerName.MatchString(d.Runtime) {
		problems.Add(node.At("runtime"), "expected a runtime's name as `docker info` lists it, like runsc, found %.80q", d.Runtime)
	}
	switch {
	case d.Network == "host":
		problems.Add(node.At("network"), "the host network would give sandboxes this machine's loopback; name one from `docker network create`")
	case d.Network == "none":
		problems.Add(node.At("network"), "network is for allow-all, and none allows nothing; leave it out to refuse allow-all")
	case d.Network != "" && !dockerName.MatchString(d.Network):
		problems.Add(node.At("network"), "expected a network's name as `docker network ls` lists it, found %.80q", d.Network)
	}
}
