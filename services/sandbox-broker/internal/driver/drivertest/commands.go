package drivertest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

var commandCases = map[string]func(*Box){
	"a command gives its two streams and its exit code": func(b *Box) {
		result := b.Try(b.T.Context(), driver.Command{Script: `printf 'a\000\377'; echo b >&2; echo c > /dev/stderr; exit 7`})
		require.NoError(b.T, result.Err)
		assert.Equal(b.T, []any{7, "a\x00\xff", "b\nc\n"}, []any{result.Code, result.Stdout, result.Stderr})
	},
	"a signal gives 128 plus its number": func(b *Box) {
		assert.Equal(b.T, 128+15, b.Try(b.T.Context(), driver.Command{Script: "kill -s TERM $$"}).Code)
		assert.Equal(b.T, 128+9, b.Try(b.T.Context(), driver.Command{Script: "kill -s KILL 0"}).Code)
	},
	"input of any size arrives, and need not be read": func(b *Box) {
		input := strings.Repeat("0123456789abcdef", 1<<17)
		assert.Equal(b.T, input, b.Run(driver.Command{Script: "cat", Stdin: strings.NewReader(input)}).Stdout)
		b.Run(driver.Command{Script: "true", Stdin: strings.NewReader(input)})
		assert.Empty(b.T, b.Sh("cat"))
	},
	"a script of any size goes to any interpreter": func(b *Box) {
		script := strings.Repeat("# padding\n", 100_000) + "BEGIN { print 6 * 7 }"
		assert.Equal(b.T, "42\n", b.Run(driver.Command{Interpreter: []string{"awk", "-f"}, Script: script}).Stdout)
	},
	"the interpreter is found on the command's own PATH": func(b *Box) {
		b.Sh(`mkdir tools; printf '#!/bin/sh\necho mine\n' > tools/own; chmod +x tools/own`)
		assert.Equal(b.T, "mine\n", b.Run(driver.Command{Interpreter: []string{"own"}, Env: map[string]string{"PATH": "tools"}}).Stdout)
		assert.Equal(b.T, "mine\n", b.Run(driver.Command{Interpreter: []string{"./own"}, Dir: "tools"}).Stdout)
	},
	"variables stay text, and the broker's own are not among them": func(b *Box) {
		b.T.Setenv("BROKER_SECRET", "hunter2")
		b.Restart()
		text := "$(exit 1) '\"\n é"
		result := b.Run(driver.Command{Script: `printf %s "$TEXT"; env >&2`, Env: map[string]string{"TEXT": text}})
		assert.Equal(b.T, text, result.Stdout)
		assert.NotContains(b.T, result.Stderr, "hunter2")
	},
	"a command starts in the workspace or below it": func(b *Box) {
		b.Sh("mkdir sub; echo here > sub/mark")
		for _, dir := range []string{"sub", "/workspace/sub"} {
			assert.Equal(b.T, "here\n", b.Run(driver.Command{Script: "cat mark", Dir: dir}).Stdout)
		}
	},
	"a command that cannot start says why": func(b *Box) {
		b.Sh("touch plain")
		many := map[string]string{}
		for i := range 80 {
			many[fmt.Sprint("V", i)] = strings.Repeat("x", 100<<10)
		}
		for message, command := range map[string]driver.Command{
			"names no interpreter":           {Interpreter: []string{}},
			`"nosuch" is not a program`:      {Interpreter: []string{"nosuch"}},
			`"./plain" is not a program`:     {Interpreter: []string{"./plain"}},
			"interpreter or cwd holds a NUL": {Dir: "a\x00"},
			`"/workspace/nosuch": no such`:   {Dir: "nosuch"},
			`"/workspace/plain": not a dir`:  {Dir: "plain"},
			`"A" in env holds a NUL`:         {Env: map[string]string{"A": "a\x00b"}},
			`"A=B" cannot be the name`:       {Env: map[string]string{"A=B": ""}},
			"limit is 128 KiB":               {Env: map[string]string{"A": strings.Repeat("x", 128<<10-2)}},
			"together larger":                {Env: many},
		} {
			err := b.Try(b.T.Context(), command).Err
			assert.ErrorAs(b.T, err, new(driver.BadCommandError), message)
			assert.ErrorContains(b.T, err, message)
		}
		for _, env := range []map[string]string{{"A": "\x00"}, {"A": strings.Repeat("x", 128<<10)}, many} {
			assert.ErrorContains(b.T, b.Try(b.T.Context(), driver.Command{Env: env}).Err, "in the step's stdin")
		}
		b.Run(driver.Command{Env: map[string]string{"A": strings.Repeat("x", 128<<10-3)}})
	},
	"commands run at once, each with its own output folder": func(b *Box) {
		b.Sh("mkfifo ping pong")
		var both sync.WaitGroup
		for name, meet := range map[string]string{"a": "echo > ping; cat pong", "b": "cat ping; echo > pong"} {
			both.Go(func() {
				result := b.Try(b.T.Context(), driver.Command{Script: `touch "$RUNMESH_OUTPUT/` + name + `"; ` + meet})
				assert.NoError(b.T, result.Err)
				found, err := b.ListFiles(b.T.Context(), result.Output)
				assert.NoError(b.T, err)
				assert.Equal(b.T, []driver.File{{Path: name}}, found)
			})
		}
		both.Wait()
	},
}

// holdPipe opens a named pipe that all of a script's descendants inherit. Reading it with
// awaitHolders then ends only when none of them is left.
const (
	holdPipe     = "mkfifo held; exec 3<> held; "
	awaitHolders = "exec 4<> held 5< held 4>&-; cat <&5"
)

var processCases = map[string]func(*Box){
	"a background process holds nothing up, and lives on": func(b *Box) {
		ctx, cancel := context.WithCancel(b.T.Context())
		result := b.Try(ctx, driver.Command{Script: `
			mkfifo ask answer
			(read word < ask; head -c 300000 /dev/zero; echo "$word" > answer) &
			echo started`})
		cancel()
		require.NoError(b.T, result.Err)
		assert.Equal(b.T, "started\n", result.Stdout)
		assert.Equal(b.T, "alive\n", b.Sh("echo alive > ask; cat answer"))
	},
	"a swept command leaves nothing behind": func(b *Box) {
		assert.Equal(b.T, 3, b.Try(b.T.Context(), driver.Command{Script: holdPipe + "sleep 600 & exit 3", Sweep: true}).Code)
		b.Sh(awaitHolders)
	},
	"no output is lost to a background process that keeps the pipe": func(b *Box) {
		for range 10 {
			assert.Len(b.T, b.Sh("sleep 600 & head -c 200000 /dev/zero"), 200000)
		}
	},
	"a background process that never stops writing holds nothing up": func(b *Box) {
		b.Sh("yes &")
	},
	"a time-out kills the command": func(b *Box) {
		result := b.Try(b.T.Context(), driver.Command{Script: "sleep 600", Timeout: 20 * time.Millisecond})
		assert.ErrorIs(b.T, result.Err, driver.ErrTimeout)
	},
	"cancelling kills the command's descendants and no other's": func(b *Box) {
		b.Sh("mkfifo ask answer; cat ask > answer &")
		ctx, cancel := context.WithCancel(b.T.Context())
		ended := b.Begin(ctx, holdPipe+"trap '' TERM; (sleep 600 &); sleep 600 & echo ready; wait")
		cancel()
		assert.ErrorIs(b.T, (<-ended).Err, context.Canceled)
		b.Sh(awaitHolders)
		assert.Equal(b.T, "alive\n", b.Sh("cat answer & echo alive > ask; wait"))
	},
	"an isolated command cannot hide a daemon from being killed": func(b *Box) {
		if !b.Driver.Capabilities().Isolated {
			b.T.Skip("the driver does not isolate")
		}
		ctx, cancel := context.WithCancel(b.T.Context())
		ended := b.Begin(ctx, holdPipe+"(setsid sh -c 'echo ready; exec sleep 600' &); sleep 600")
		cancel()
		assert.ErrorIs(b.T, (<-ended).Err, context.Canceled)
		b.Sh(awaitHolders)
	},
	"a writer that fails kills the command": func(b *Box) {
		enough := errors.New("enough")
		result := b.Try(b.T.Context(), driver.Command{Script: holdPipe + "yes", Stdout: writerFunc(func([]byte) error { return enough })})
		assert.ErrorIs(b.T, result.Err, enough)
		b.Sh(awaitHolders)
	},
}
