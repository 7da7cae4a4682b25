package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
)

func TestDockerSettings(t *testing.T) {
	load := func(settings string) (*config.Config, error) {
		return config.Load(write(t, "sandboxes: {default: docker, docker: {"+settings+"}}"))
	}
	_, err := load("")
	require.NoError(t, err)
	loaded, err := load(`host: "unix:///run/podman/podman.sock", image: "python:3.13", runtime: runsc, network: out`)
	require.NoError(t, err)
	assert.Equal(t, &config.Docker{Host: "unix:///run/podman/podman.sock", Image: "python:3.13", Runtime: "runsc", Network: "out"}, loaded.Sandboxes.Docker)

	for settings, message := range map[string]string{
		`host: /run/docker.sock`:     "host must be unix://",
		`host: "unix://docker.sock"`: "absolute path",
		`image: Python 3`:            "an image's name",
		`runtime: /usr/bin/runsc`:    "a runtime's name",
		`network: host`:              "this machine's loopback",
		`network: none`:              "leave it out",
		`network: "container:web"`:   "a network's name",
	} {
		_, err := load(settings)
		assert.ErrorContains(t, err, message)
	}
}
