package driver

import (
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

// longestVariable is Linux's MAX_ARG_STRLEN, which counts the name, the = and a final NUL.
const longestVariable = 128 << 10

// Command is a script and how to run it.
type Command struct {
	// Interpreter is the program and its first arguments. The script's path is added last.
	Interpreter []string
	Script      string
	// Env goes over the driver's own PATH, HOME and the like.
	Env map[string]string
	// Dir is the folder to start in, absolute or below Workspace.
	Dir string
	// Stdin may be nil.
	Stdin io.Reader
	// Stdout and Stderr get the output as it comes, each from its own goroutine.
	Stdout, Stderr io.Writer
	// Timeout is how long the command may take. Zero means for ever.
	Timeout time.Duration
	// Sweep kills what the script leaves in the background when it exits.
	Sweep bool
}

// Exit is what a command left.
type Exit struct {
	// Code is the exit code, or 128 plus the number of the signal that ended the command.
	Code int
	// Output is the path, for file calls, of the folder that the command knew as $RUNMESH_OUTPUT.
	// The caller removes it.
	Output string
}

// BadCommandError says why a command cannot start as it is written.
type BadCommandError string

func (e BadCommandError) Error() string { return string(e) }

// ErrTooMuchEnv stands for the kernel's E2BIG.
const ErrTooMuchEnv = BadCommandError("the variables in env are together larger than the system lets a program start with; pass large values in the step's stdin")

// NoInterpreter is the error for a program that is missing or cannot be executed.
func NoInterpreter(name string) error {
	return BadCommandError(fmt.Sprintf("the interpreter %.200q is not a program in the sandbox; install it, or check its name and PATH", name))
}

// NoDir is the error for a folder that a command cannot start in.
func NoDir(dir string, cause error) error {
	return BadCommandError(fmt.Sprintf("the command cannot start in %.200q: %v; correct cwd, or make the folder in an earlier step", dir, cause))
}

// Check returns a BadCommandError for what no program can be started with.
func (c Command) Check() error {
	if len(c.Interpreter) == 0 || c.Interpreter[0] == "" {
		return BadCommandError("the command names no interpreter")
	}
	if strings.Contains(strings.Join(c.Interpreter, "")+c.Dir, "\x00") {
		return BadCommandError("the command's interpreter or cwd holds a NUL character")
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		switch value := c.Env[name]; {
		case name == "" || strings.ContainsAny(name, "=\x00"):
			return BadCommandError(fmt.Sprintf("%.80q cannot be the name of a variable in env", name))
		case strings.Contains(value, "\x00"):
			return BadCommandError(fmt.Sprintf("the variable %.80q in env holds a NUL character, which no variable can; pass the value in the step's stdin", name))
		case len(name)+len(value)+2 > longestVariable:
			return BadCommandError(fmt.Sprintf("the variable %.80q in env has %d bytes, and the system's limit is 128 KiB; pass the value in the step's stdin", name, len(value)))
		}
	}
	return nil
}

// WorkDir returns Dir as an absolute path.
func (c Command) WorkDir() string {
	if path.IsAbs(c.Dir) {
		return path.Clean(c.Dir)
	}
	return path.Join(Workspace, c.Dir)
}

// Places are where a driver has things, as its commands see them.
type Places struct {
	Path, Home, Temp, Attachments, Output string
}

// Variables returns the command's whole environment.
func (c Command) Variables(places Places) map[string]string {
	env := map[string]string{"PATH": places.Path, "HOME": places.Home, "TMPDIR": places.Temp, "LANG": "C.UTF-8"}
	maps.Copy(env, c.Env)
	env["RUNMESH_FILES"], env["RUNMESH_OUTPUT"] = places.Attachments, places.Output
	return env
}
