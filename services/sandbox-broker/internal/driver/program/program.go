// Package program holds the rules by which the drivers on this host start a process and read its end.
package program

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Find returns the path of a program as a shell in dir would. Unlike exec.LookPath it searches the
// command's PATH, and not our own.
func Find(name, dir string, env map[string]string) (string, error) {
	folders := filepath.SplitList(env["PATH"])
	if strings.Contains(name, "/") {
		folders = []string{""}
	}
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
	}
	return "", driver.NoInterpreter(name)
}

// Environ returns variables in the form that exec takes.
func Environ(env map[string]string) []string {
	environ := make([]string, 0, len(env))
	for name, value := range env {
		environ = append(environ, name+"="+value)
	}
	slices.Sort(environ)
	return environ
}

// ExitCode returns the code that a shell would report.
func ExitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
