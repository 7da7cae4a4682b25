// Package desktop gives a sandbox a screen, and uses its mouse and keyboard. It does all by commands,
// and so works with any provider whose image has Xvfb and xdotool.
package desktop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// The screen's size, which vendors' models take without scaling it.
const (
	Width  = 1024
	Height = 768
)

const (
	display = ":0"
	// scratch is in memory, so that no checkpoint has the screen's files.
	scratch = "/dev/shm/.runmesh-desktop"

	startTimeout = 30 * time.Second
	// actionTimeout ends an action on a screen that some program has grabbed. The longest text takes half of it.
	actionTimeout    = 2 * time.Minute
	longestComplaint = 4 << 10
)

// liveness asks the kernel and not the server, so that a screen that is stuck holds up no command.
const liveness = `
lives() { read -r pid <"$SCRATCH/pid" && read -r _ name state _ <"/proc/$pid/stat" && [ "$name" = "(Xvfb)" ] && [ "$state" != Z ]; } 2>/dev/null
ready() { lives && [ -f "$SCRATCH/Xvfb_screen0" ]; }
`

// startScript leaves nothing that can go stale: with -displayfd Xvfb takes no lock, and with
// -nolisten unix it has only an abstract socket, which ends with it.
const startScript = liveness + `
if ready; then exit; fi
PATH=$PATH:/usr/local/bin:/usr/bin:/bin
for program in Xvfb xdotool xkbcomp gzip; do
	if ! command -v $program >/dev/null; then
		echo "it has no $program; install Xvfb, xdotool, xkbcomp and gzip (Debian's packages xvfb and xdotool) in its image, or on the broker's host for a native sandbox with no image" >&2
		exit 1
	fi
done
while lives; do kill -9 "$pid" || :; sleep 0.05; done
rm -rf "$SCRATCH"
mkdir -p "$SCRATCH"
mkfifo "$SCRATCH/ready"
HOME=$SCRATCH Xvfb "$DISPLAY" -screen 0 "$SCREEN" -dpi 96 -fbdir "$SCRATCH" -displayfd 3 -nolisten tcp -nolisten unix -noreset -r -s 0 \
	3>"$SCRATCH/ready" </dev/null >"$SCRATCH/log" 2>&1 &
server=$!
if ! read -r _ <"$SCRATCH/ready"; then
	echo "Xvfb ended as it started: $(tail -n 8 "$SCRATCH/log")" >&2
	exit 1
fi
# E2B's template has Xfce. A native sandbox may see the host's program, but not its settings.
if command -v startxfce4 >/dev/null && [ -d /etc/xdg/xfce4 ]; then startxfce4 </dev/null >/dev/null 2>&1 & fi
echo "$server" >"$SCRATCH/pid"`

// InvalidError is an action that its caller can mend.
type InvalidError string

func (e InvalidError) Error() string { return string(e) }

func invalidf(format string, args ...any) error {
	return InvalidError(fmt.Sprintf(format, args...))
}

// FailedError is an action that the sandbox's programs did not carry out.
type FailedError string

func (e FailedError) Error() string { return string(e) }

// Prepare starts a sandbox's screen unless it is up, and returns the variables by which commands find it.
func Prepare(ctx context.Context, session *command.Session) (map[string]string, error) {
	code, err := session.Look(ctx, script(liveness+"ready", new(capped)))
	if err == nil && code != 0 {
		err = session.Alone(ctx, func() error { return start(ctx, session) })
	}
	return map[string]string{"DISPLAY": display}, err
}

// start uses Run so that the programs which are started from a desktop's menu have the sandbox's variables.
func start(ctx context.Context, session *command.Session) error {
	stderr := &capped{room: longestComplaint}
	c := script(startScript, stderr)
	c.Env["SCREEN"], c.Timeout = fmt.Sprintf("%dx%dx24", Width, Height), startTimeout
	exit, err := session.Run(ctx, c)
	if err != nil {
		return fmt.Errorf("starting the sandbox's screen: %w", err)
	} else if exit.GetCode() != 0 {
		return driver.UnsupportedError("sandbox.desktop: the sandbox cannot have a screen: " + stderr.complaint(int(exit.GetCode())))
	}
	return nil
}

func script(text string, stderr *capped) driver.Command {
	return driver.Command{
		Interpreter: []string{"/bin/sh", "-ef"}, Script: text, Env: map[string]string{"DISPLAY": display, "SCRATCH": scratch},
		Stdout: new(capped), Stderr: stderr, Timeout: actionTimeout,
	}
}

// look runs a script on a screen that is up, and returns the start of its output.
func look(ctx context.Context, session *command.Session, text, input string, room int) ([]byte, error) {
	stdout, stderr := &capped{room: room}, &capped{room: longestComplaint}
	c := script(text, stderr)
	c.Stdout = stdout
	if input != "" {
		c.Stdin = strings.NewReader(input)
	}
	switch code, err := session.Look(ctx, c); {
	case errors.Is(err, driver.ErrTimeout):
		return nil, FailedError(fmt.Sprintf("the screen did not answer in %s; end the program that has grabbed it", actionTimeout))
	case err != nil:
		return nil, err
	case code != 0:
		return nil, FailedError("the screen cannot be used: " + stderr.complaint(code))
	}
	return stdout.kept, nil
}

// capped keeps as much output as it has room for.
type capped struct {
	kept []byte
	room int
}

func (c *capped) Write(data []byte) (int, error) {
	c.kept = append(c.kept, data[:min(len(data), c.room-len(c.kept))]...)
	return len(data), nil
}

func (c *capped) complaint(code int) string {
	if words := bytes.Fields(bytes.ToValidUTF8(c.kept, nil)); len(words) > 0 {
		return fmt.Sprintf("%.500s", bytes.Join(words, []byte(" ")))
	}
	return fmt.Sprint("exit code ", code)
}
