// Package program holds the rules by which the drivers on this host start a process and read its end.
package program

import (
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Find returns the path of a program as a shell in dir would. Unlike exec.LookPath it searches the
// command's PATH, and not our own.
func Find(name, dir string, env map[string]string) (string, error) {
	folders := strings.Split(env["PATH"], ":")
	if strings.Contains(name, "/") {
		folders = []string{""}
	}
	for _, folder := range folders {
		file := path.Join(folder, name)
		if !path.IsAbs(file) {
			file = path.Join(dir, file)
		}
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && unix.Access(file, unix.X_OK) == nil {
			return file, nil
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
