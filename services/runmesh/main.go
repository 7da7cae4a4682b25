// Runmesh runs AI agents and workflows durably. It is the command line, and every service.
package main

import (
	"os"

	"github.com/runmesh/runmesh/services/runmesh/internal/cli"
)

// version is set for a release with -ldflags "-X main.version=…".
var version string

func main() {
	os.Exit(cli.Main(version))
}
