package guest

import (
	"encoding/gob"
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Each call has a socket of its own, which the client sends over the control socket, followed by
// a command's three pipes and any cgroups. On it go a request, any content as frames, and a reply. The
// reply to opListen follows one byte that carries the socket.

type operation int

const (
	opSetUp operation = iota
	opExec
	opWrite
	opRead
	opList
	opRemove
	opBusy
	opListen
	opMeasure
	opKillAll
)

type request struct {
	Op      operation
	Path    string
	Setup   Setup
	Process Process
	At      driver.Endpoint
}

type reply struct {
	Code  int
	Files []driver.File
	Busy  bool
	Size  int64
	Err   *Error
}

// frame is a piece of a file. The last has no data.
type frame struct {
	Data []byte
	Err  *Error
}

const frameSize = 64 << 10

// Error is a failure inside the guest.
type Error struct {
	Message string
	// Errno is the kernel's answer, if one was the cause.
	Errno syscall.Errno
	// Step is the part of the set-up that failed, if one did.
	Step Step
	// BadCommand marks a driver.BadCommandError.
	BadCommand bool
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error {
	switch {
	case e.BadCommand:
		return driver.BadCommandError(e.Message)
	case e.Errno != 0:
		return e.Errno
	default:
		return nil
	}
}

func toWire(err error) *Error {
	if err == nil {
		return nil
	}
	if wire, ok := errors.AsType[*Error](err); ok {
		return wire
	}
	wire := &Error{Message: err.Error()}
	wire.Errno, _ = errors.AsType[syscall.Errno](err)
	_, wire.BadCommand = errors.AsType[driver.BadCommandError](err)
	return wire
}

// call is one end of a call's socket. Any failure of the socket is driver.ErrStopped.
type call struct {
	socket  *os.File
	encoder *gob.Encoder
	decoder *gob.Decoder
}

func newCall(fd int) *call {
	socket := pollable(fd)
	return &call{socket, gob.NewEncoder(socket), gob.NewDecoder(socket)}
}

// pollable returns a file whose reads hold no thread, and end when it is closed.
func pollable(fd int) *os.File {
	_ = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), "socket")
}

func (c *call) send(message any) error {
	if c.encoder.Encode(message) != nil {
		return driver.ErrStopped
	}
	return nil
}

func (c *call) receive(message any) error {
	if c.decoder.Decode(message) != nil {
		return driver.ErrStopped
	}
	return nil
}

// sendContent tells the other end of content's error too, so that it never takes a part for all.
func (c *call) sendContent(content io.Reader) error {
	buffer := make([]byte, frameSize)
	for {
		n, err := content.Read(buffer)
		if n > 0 {
			if err := c.send(frame{Data: buffer[:n]}); err != nil {
				return err
			}
		}
		if err == io.EOF {
			return c.send(frame{})
		} else if err != nil {
			_ = c.send(frame{Err: toWire(err)})
			return err
		}
	}
}

// contentReader reads what sendContent sends.
type contentReader struct {
	call *call
	rest []byte
	err  error
}

func (r *contentReader) Read(buffer []byte) (int, error) {
	if len(r.rest) == 0 && r.err == nil {
		var next frame
		r.err = r.call.receive(&next)
		r.rest = next.Data
		if next.Err != nil {
			r.err = next.Err
		} else if r.err == nil && len(next.Data) == 0 {
			r.err = io.EOF
		}
	}
	n := copy(buffer, r.rest)
	r.rest = r.rest[n:]
	return n, r.err
}
