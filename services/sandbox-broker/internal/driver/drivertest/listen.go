package drivertest

import (
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

var listenCases = map[string]func(*Box){
	"commands reach each listener until it is closed": func(b *Box) {
		first, second := b.greet("first"), b.greet("second")
		assert.True(b.T, first.Addr().(*net.TCPAddr).IP.IsLoopback())
		assert.Equal(b.T, "first", b.visit(first).Stdout)
		assert.Equal(b.T, "second", b.visit(second).Stdout)
		require.NoError(b.T, first.Close())
		assert.Contains(b.T, b.visit(first).Stderr, "refused")
		assert.Equal(b.T, "second", b.visit(second).Stdout)
	},
	"a listener does not keep a sandbox busy, and one that starts again listens again": func(b *Box) {
		b.greet("before")
		busy, err := b.Busy(b.T.Context())
		require.NoError(b.T, err)
		assert.False(b.T, busy)
		b.Stop()
		_, err = b.Listen(b.T.Context())
		assert.ErrorIs(b.T, err, driver.ErrStopped)
		b.Restart()
		assert.Equal(b.T, "after", b.visit(b.greet("after")).Stdout)
	},
	"only an isolated sandbox's own commands reach its listener": func(b *Box) {
		if !b.Driver.Capabilities().Isolated {
			b.T.Skip("the driver has no isolation")
		}
		assert.Contains(b.T, Start(b.T, b.Driver).visit(b.greet("private")).Stderr, "refused")
	},
}

// greet listens in the sandbox, and writes a word to each connection.
func (b *Box) greet(word string) net.Listener {
	b.T.Helper()
	socket, err := b.Listen(b.T.Context())
	require.NoError(b.T, err)
	defer socket.Close()
	listener, err := net.FileListener(socket)
	require.NoError(b.T, err)
	b.T.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_, _ = io.WriteString(conn, word)
			_ = conn.Close()
		}
	}()
	return listener
}

// visit has a command print what it reads from a listener's address.
func (b *Box) visit(listener net.Listener) Result {
	script := fmt.Sprintf("cat < /dev/tcp/%s", strings.Replace(listener.Addr().String(), ":", "/", 1))
	return b.Try(b.T.Context(), driver.Command{Interpreter: []string{"bash"}, Script: script})
}
