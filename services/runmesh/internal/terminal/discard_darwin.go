package terminal

import "golang.org/x/sys/unix"

// DiscardTyped drops what the user has typed and nothing has read.
func DiscardTyped() {
	_ = unix.IoctlSetPointerInt(unix.Stdin, unix.TIOCFLUSH, unix.TCIFLUSH)
}
