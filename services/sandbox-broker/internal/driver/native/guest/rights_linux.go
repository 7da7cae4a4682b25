package guest

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// mostRights is a call's socket, a command's three pipes and its three cgroups.
const mostRights = 7

// sendRights sends one byte that carries descriptors.
func sendRights(socket *os.File, fds ...int) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Write(func(fd uintptr) bool {
		err = unix.Sendmsg(int(fd), []byte{0}, unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL)
		return !errors.Is(err, unix.EAGAIN)
	})
	return errors.Join(closed, err)
}

// receiveRights returns the descriptors of one sendRights, and none if the socket has closed.
func receiveRights(socket int) ([]int, error) {
	rights := make([]byte, unix.CmsgSpace(4*mostRights))
	_, n, _, _, err := unix.Recvmsg(socket, make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC)
	if errors.Is(err, unix.EINTR) {
		return receiveRights(socket)
	} else if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(rights[:n])
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	return unix.ParseUnixRights(&messages[0])
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
