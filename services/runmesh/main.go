// Runmesh runs AI agents and workflows durably. It is the command line, and every service.
package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime/pprof"

	"github.com/runmesh/runmesh/services/runmesh/internal/cli"
)

// version is set for a release with -ldflags "-X main.version=…".
var version string

func main() {
	stop := profile(os.Getenv("RUNMESH_CPU_PROFILE"))
	code := cli.Main(version)
	stop()
	os.Exit(code)
}

// profile writes one for `go tool pprof` to a file, if it is given one.
func profile(path string) (stop func()) {
	if path != "" {
		file, err := os.Create(path)
		if err = cmp.Or(err, pprof.StartCPUProfile(file)); err != nil {
			fmt.Fprintln(os.Stderr, "RUNMESH_CPU_PROFILE:", err)
		}
	}
	return pprof.StopCPUProfile
}
