package guest

import (
	"cmp"
	"context"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

var errSocketDropped = errors.New("the sandbox's socket did not arrive; raise the broker's limit on open files")

// Listen implements driver.Sandbox.
func (c *Client) Listen(ctx context.Context) (*os.File, error) {
	return c.ListenAt(ctx, driver.Endpoint{Address: [4]byte{127, 0, 0, 1}})
}

// ListenAt implements driver.Enclosed. A socket stays in the network namespace that it was made in,
// whichever process holds it.
func (c *Client) ListenAt(ctx context.Context, at driver.Endpoint) (*os.File, error) {
	call, err := c.dial(request{Op: opListen, At: at})
	if err != nil {
		return nil, err
	}
	defer call.socket.Close()
	defer context.AfterFunc(ctx, func() { _ = call.socket.Close() })()
	var fds []int
	if raw, err := call.socket.SyscallConn(); err == nil {
		// If the socket fails, so does the reply.
		_ = raw.Read(func(socket uintptr) bool {
			fds, err = receiveRights(int(socket))
			return !errors.Is(err, unix.EAGAIN)
		})
	}
	if _, err := call.reply(); err != nil || len(fds) != 1 {
		closeAll(fds)
		return nil, cmp.Or(ctx.Err(), err, errSocketDropped)
	}
	return os.NewFile(uintptr(fds[0]), "listener"), nil
}

// sendListener keeps no copy, so that the port closes when the broker closes the socket.
func sendListener(c *call, at driver.Endpoint) error {
	socket, err := listen(at)
	if err != nil {
		_ = sendRights(c.socket)
		return err
	}
	defer unix.Close(socket)
	return sendRights(c.socket, socket)
}

func listen(at driver.Endpoint) (int, error) {
	kind := unix.SOCK_STREAM
	if at.UDP {
		kind = unix.SOCK_DGRAM
	}
	socket, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	if err = unix.Bind(socket, &unix.SockaddrInet4{Addr: at.Address, Port: int(at.Port)}); err == nil && !at.UDP {
		err = unix.Listen(socket, unix.SOMAXCONN)
	}
	if err != nil {
		_ = unix.Close(socket)
	}
	return socket, os.NewSyscallError("listen", err)
}
