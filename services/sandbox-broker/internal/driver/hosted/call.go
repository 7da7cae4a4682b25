package hosted

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/runmesh/runmesh/services/internal/shell"
)

const (
	// pieceSize is the most input that one request brings.
	pieceSize = 256 << 10
	// grace is how long a program gets to end by itself.
	grace = time.Second
)

// call is one of our own scripts, with what it works on.
type call struct {
	script         string
	args           []string
	stdin          io.Reader
	stdout, stderr io.Writer
}

// exitError is a call that ran and failed.
type exitError struct {
	code int
	said string
}

func (e *exitError) Error() string {
	return cmp.Or(e.said, fmt.Sprintf("the sandbox's shell exited with %d", e.code))
}

// turnedAway is a call that the vendor was too busy to start, which says nothing against the machine.
type turnedAway struct{ error }

func (t turnedAway) Unwrap() error { return t.error }

// exited reports whether err is a call's exit with a code.
func exited(err error, code int) bool {
	exit, ok := errors.AsType[*exitError](err)
	return ok && exit.code == code
}

// run is try, and tells a call that failed from a machine that is gone.
func (s *sandbox) run(ctx context.Context, c call) error {
	err := s.try(ctx, c)
	if _, ran := errors.AsType[*exitError](err); ran || err == nil || ctx.Err() != nil || s.Stopped() || Is(err, http.StatusTooManyRequests) {
		return err
	}
	if probe := s.try(ctx, call{script: ":"}); probe != nil && ctx.Err() == nil {
		return s.lose(err)
	}
	return err
}

// try runs a call to its end. Without a stderr, what it writes there goes into its exitError.
func (s *sandbox) try(ctx context.Context, c call) error {
	if strings.Contains(strings.Join(c.args, ""), "\x00") {
		return &exitError{1, "a path cannot hold a NUL character"}
	}
	ctx, cancel := s.during(ctx)
	defer cancel(nil)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var said complaint
	process, err := s.machine.Start(ctx, Program{
		Args: []string{"sh", "-c", "set -- " + asText(shell.Line(c.args...)) + "\n" + c.script}, Input: c.stdin != nil,
		Stdout: cmp.Or(c.stdout, io.Discard), Stderr: cmp.Or[io.Writer](c.stderr, &said),
	})
	if Is(err, http.StatusTooManyRequests) {
		return turnedAway{err}
	} else if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if c.stdin != nil {
		go func() {
			// A vendor may refuse input in any way because the program has just ended.
			if err := feed(ctx, process, c.stdin); err != nil && Wait(ctx, grace) == nil {
				cancel(err)
			}
		}()
	}
	code, err := process.Wait()
	switch {
	case err != nil:
		go s.abandon(process)
		return cmp.Or(context.Cause(ctx), err)
	case code != 0:
		return &exitError{code, strings.TrimSpace(string(said))}
	}
	return nil
}

// abandon ends a script that nobody listens to any more.
func (s *sandbox) abandon(process Process) {
	ctx, cancel := context.WithTimeout(s.life, cleanupTimeout)
	defer cancel()
	if ctx.Err() == nil {
		_ = process.Kill(ctx)
	}
}

// feed ends the input at a reader's failure too, which is for the reader's owner to notice.
func feed(ctx context.Context, process Process, input io.Reader) error {
	piece := make([]byte, pieceSize)
	for {
		n, ended := io.ReadAtLeast(input, piece, 1)
		switch err := process.Send(ctx, piece[:n], ended != nil); {
		case errors.Is(err, io.ErrClosedPipe):
			return nil
		case err != nil || ended != nil:
			return err
		}
	}
}

// asText spells out the bytes of quoted words that are not UTF-8, which JSON would replace.
func asText(quoted string) string {
	var text strings.Builder
	for quoted != "" {
		char, size := utf8.DecodeRuneInString(quoted)
		if char == utf8.RuneError && size == 1 {
			fmt.Fprintf(&text, `'"$(printf '\%o')"'`, quoted[0])
		} else {
			text.WriteRune(char)
		}
		quoted = quoted[size:]
	}
	return text.String()
}

// complaint keeps the start of what a script says.
type complaint []byte

func (c *complaint) Write(data []byte) (int, error) {
	*c = append(*c, data[:min(len(data), 1000-len(*c))]...)
	return len(data), nil
}

// bounded keeps a sandbox, whose programs its commands can replace, from filling the broker's memory.
type bounded struct {
	to   io.Writer
	room int
}

func (b *bounded) Write(data []byte) (int, error) {
	if b.room -= len(data); b.room < 0 {
		return 0, errors.New("the sandbox's answer is too long")
	}
	return b.to.Write(data)
}
