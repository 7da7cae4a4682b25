package guest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Client makes calls to one guest.
type Client struct {
	control *os.File
}

// NewClient also returns the other end of its control socket, which is to be the guest's standard
// input and error. The guest exits when the client's end closes, however that comes about.
func NewClient() (*Client, *os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return &Client{pollable(pair[0])}, os.NewFile(uintptr(pair[1]), "control"), nil
}

// Wait blocks until the guest is gone, and returns the start of what it wrote if it crashed.
func (c *Client) Wait() string {
	defer c.control.Close()
	words, _ := io.ReadAll(io.LimitReader(c.control, 2<<10))
	return string(words)
}

// SetUp has the guest build the sandbox. It must be the first call.
func (c *Client) SetUp(ctx context.Context, setup Setup) error {
	_, err := c.ask(ctx, request{Op: opSetUp, Setup: setup}, nil)
	return err
}

// Run runs a process on these standard input, output and error, and returns its exit code. When
// ctx ends first, Run returns once the process and its descendants have been killed. The process
// starts in the cgroups whose cgroup.procs are given.
func (c *Client) Run(ctx context.Context, process Process, files [3]*os.File, cgroups []*os.File) (int, error) {
	var fds []int
	for _, file := range append(files[:], cgroups...) {
		fds = append(fds, int(file.Fd()))
	}
	call, err := c.dial(request{Op: opExec, Process: process}, fds...)
	if err != nil {
		return 0, err
	}
	defer call.socket.Close()
	defer context.AfterFunc(ctx, func() { _ = call.send(frame{}) })()
	answer, err := call.reply()
	return answer.Code, err
}

// WriteFile implements driver.Sandbox.
func (c *Client) WriteFile(ctx context.Context, path string, content io.Reader) error {
	_, err := c.ask(ctx, request{Op: opWrite, Path: path}, content)
	return err
}

// ReadFile implements driver.Sandbox.
func (c *Client) ReadFile(ctx context.Context, path string) (io.ReadCloser, error) {
	call, err := c.dial(request{Op: opRead, Path: path})
	if err != nil {
		return nil, err
	}
	file := &openFile{contentReader{call: call}, context.AfterFunc(ctx, func() { _ = call.socket.Close() })}
	if _, err := call.reply(); err != nil {
		_ = file.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return file, nil
}

type openFile struct {
	contentReader
	unwatch func() bool
}

func (f *openFile) Close() error {
	f.unwatch()
	return f.call.socket.Close()
}

// ListFiles implements driver.Sandbox.
func (c *Client) ListFiles(ctx context.Context, dir string) ([]driver.File, error) {
	answer, err := c.ask(ctx, request{Op: opList, Path: dir}, nil)
	return answer.Files, err
}

// RemoveAll implements driver.Sandbox.
func (c *Client) RemoveAll(ctx context.Context, path string) error {
	_, err := c.ask(ctx, request{Op: opRemove, Path: path}, nil)
	return err
}

// Busy implements driver.Sandbox.
func (c *Client) Busy(ctx context.Context) (bool, error) {
	answer, err := c.ask(ctx, request{Op: opBusy}, nil)
	return answer.Busy, err
}

// Measure returns the bytes of disk that commands take up. It needs Setup.Disk.
func (c *Client) Measure(ctx context.Context) (int64, error) {
	answer, err := c.ask(ctx, request{Op: opMeasure}, nil)
	return answer.Size, err
}

// KillAll kills every process but the guest.
func (c *Client) KillAll(ctx context.Context) error {
	_, err := c.ask(ctx, request{Op: opKillAll}, nil)
	return err
}

func (c *Client) ask(ctx context.Context, question request, content io.Reader) (reply, error) {
	call, err := c.dial(question)
	if err != nil {
		return reply{}, err
	}
	defer call.socket.Close()
	defer context.AfterFunc(ctx, func() { _ = call.socket.Close() })()
	var unread error
	if content != nil {
		// When the guest hangs up early, its reply says why.
		if err := call.sendContent(content); !errors.Is(err, driver.ErrStopped) {
			unread = err
		}
	}
	answer, err := call.reply()
	return answer, cmp.Or(unread, ctx.Err(), err)
}

func (c *Client) dial(question request, fds ...int) (*call, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	call := newCall(pair[0])
	err = sendRights(c.control, append(pair[1:], fds...)...)
	_ = unix.Close(pair[1])
	if err != nil || call.send(question) != nil {
		_ = call.socket.Close()
		return nil, driver.ErrStopped
	}
	return call, nil
}

func (c *call) reply() (reply, error) {
	var answer reply
	if err := c.receive(&answer); err != nil {
		return answer, err
	}
	if answer.Err != nil {
		return answer, answer.Err
	}
	return answer, nil
}
