package terminal

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/cancelreader"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// CanAsk reports whether standard input is a terminal that this process may read. A job in the
// background would be stopped for trying.
func CanAsk() bool {
	foreground, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	return err == nil && foreground == unix.Getpgrp()
}

// Ask writes a prompt and reads a line, which the terminal itself lets the user edit. If ctx ends
// first, the prompt goes away, and so does what was typed.
func (w *Writer) Ask(ctx context.Context, prompt string) (string, error) {
	input, err := cancelreader.NewReader(os.Stdin)
	if err != nil {
		return "", err
	}
	defer input.Close()
	cancelled := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		input.Cancel()
		close(cancelled)
	})
	_, _ = io.WriteString(w, prompt)
	line, err := bufio.NewReader(input).ReadString('\n')
	if !stop() {
		<-cancelled
	}
	if err != nil {
		DiscardTyped()
		_, _ = io.WriteString(w, "\r"+ansi.EraseLineRight)
		return "", cmp.Or(ctx.Err(), err)
	}
	return strings.TrimSuffix(line, "\n"), nil
}

// AskHidden is Ask with no echo. It reads with the terminal raw, which would otherwise cut a long
// line short in silence.
func (w *Writer) AskHidden(ctx context.Context, prompt string) ([]byte, error) {
	before, err := term.MakeRaw(unix.Stdin)
	if err != nil {
		return nil, err
	}
	defer w.Linef("")
	defer func() { _ = term.Restore(unix.Stdin, before) }()
	// The rest of a paste must not reach the shell.
	defer DiscardTyped()
	input, err := cancelreader.NewReader(os.Stdin)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	defer context.AfterFunc(ctx, func() { input.Cancel() })()

	_, _ = io.WriteString(w, prompt)
	const interrupt, endOfFile, kill, erase = 'C' - '@', 'D' - '@', 'U' - '@', 0x7f
	var typed []rune
	for keys := bufio.NewReader(input); ; {
		switch key, _, err := keys.ReadRune(); {
		case err != nil:
			return nil, cmp.Or(ctx.Err(), err)
		case key == interrupt:
			return nil, context.Canceled
		case key == '\r', key == '\n', key == endOfFile:
			if rest, _ := keys.Peek(keys.Buffered()); strings.TrimSpace(string(rest)) != "" {
				return nil, errors.New("the value has several lines; pipe it in instead")
			}
			return []byte(string(typed)), nil
		case key == kill:
			typed = nil
		case key == erase, key == '\b':
			typed = typed[:max(len(typed)-1, 0)]
		default:
			typed = append(typed, key)
		}
	}
}
