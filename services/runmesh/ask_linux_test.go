package main

import (
	"fmt"
	"os"
	"regexp"
	"syscall"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// seat is a runmesh on a terminal of its own.
type seat struct {
	t        *testing.T
	keyboard *os.File
	// unread is what has been written since the last match.
	unread string
	wait   func() int
}

func (u *user) sit(args ...string) *seat {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(u.t, err)
	u.t.Cleanup(func() { _ = keyboard.Close() })
	require.NoError(u.t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)
	require.NoError(u.t, err)
	line, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(u.t, err)
	defer line.Close()

	command := u.command(u.self, args...)
	command.Env = append(command.Environ(), "TERM=xterm")
	command.Stdin, command.Stdout, command.Stderr = line, line, line
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	require.NoError(u.t, command.Start())
	wait := func() int {
		_ = command.Wait()
		return command.ProcessState.ExitCode()
	}
	u.t.Cleanup(func() { wait() })
	return &seat{t: u.t, keyboard: keyboard, wait: wait}
}

// see reads up to a match, and returns its last group.
func (s *seat) see(pattern string) string {
	s.t.Helper()
	for wanted, piece := regexp.MustCompile(pattern), make([]byte, 4096); ; {
		if match := wanted.FindStringSubmatch(ansi.Strip(s.unread)); match != nil {
			s.unread = ansi.Strip(s.unread)
			s.unread = s.unread[wanted.FindStringIndex(s.unread)[1]:]
			return match[len(match)-1]
		}
		n, err := s.keyboard.Read(piece)
		require.NoError(s.t, err, "nothing matched %s:\n%s", pattern, ansi.Strip(s.unread))
		s.unread += string(piece[:n])
	}
}

func (s *seat) press(keys string) {
	_, err := s.keyboard.WriteString(keys)
	require.NoError(s.t, err)
}

func TestATerminalIsAsked(t *testing.T) {
	u := newUser(t)
	u.write("child.yaml", `{name: child, steps: [{id: ok, approval: {message: "May the child?"}}]}`)
	u.write("asks.yaml", `
name: asks
steps:
  - {id: first, approval: {message: "First?"}}
  - {id: kid, workflow: child}
  - {id: elsewhere, approval: {message: "Elsewhere?"}}
  - {id: last, approval: {message: "Last, after ${{ steps.first.comment }} and ${{ steps.kid.ok.comment }}?"}}
`)
	u.runmesh(0, "register", "child.yaml")
	const prompt = `(?s:.*)\[y/n/l\]: `
	s := u.sit("run", "asks.yaml")
	s.press("n\ntyped too early\n")
	id := s.see(`asks +(run_\w+)\s`)
	s.see(`First\?` + prompt)
	s.press("perhaps\ny\nçà\n")
	s.see(`May the child\?` + prompt)
	s.press("yes\nlà\n")

	s.see(`Elsewhere\?` + prompt)
	s.press("y")
	u.runmesh(0, "approvals", "approve", id)
	s.see(`decided elsewhere`)

	s.see(`Last, after çà and là\?` + prompt)
	s.press("n\nnot today\n")
	s.see(`step last failed \(rejected\).*not today`)
	assert.Equal(t, 1, s.wait())
}

func TestAQuestionCanBeLeftOrInterrupted(t *testing.T) {
	u := newUser(t)
	u.write("two.yaml", `{name: two, steps: [{id: both, parallel: [{id: a, approval: {message: A}}, {id: b, approval: {message: B}}]}]}`)
	s := u.sit("run", "two.yaml")
	s.see(`\[y/n/l\]: `)
	s.press("l\n")
	id := s.see(`runmesh approvals approve (\S+) `)
	s.see(`\[y/n/l\]: `)
	assert.Contains(t, u.runmesh(2, "approvals", "approve", id).stderr, "several pending approvals")
	s.press("\x03")
	s.see(`The run was cancelled`)
	assert.Equal(t, 130, s.wait())
}

func TestASecretIsTypedUnseen(t *testing.T) {
	s := newUser(t).sit("secrets", "set", "KEY")
	s.see(`Value of KEY: `)
	s.press("hunter2\r")
	assert.NotContains(t, s.see(`(?s).*stored KEY`), "hunter2")
	assert.Equal(t, 0, s.wait())
}
