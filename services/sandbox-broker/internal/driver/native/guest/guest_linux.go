package guest

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/tree"
)

// Name is the whole command line that makes the binary a guest, when it is also PID 1.
const Name = "runmesh-sandbox"

// files is all that the guest sees once it is set up.
const files = tree.Tree("/")

func init() {
	if len(os.Args) == 1 && os.Args[0] == Name && os.Getpid() == 1 {
		serve()
		// The kernel kills every process of a PID namespace whose first one exits.
		unix.Exit(0)
	}
}

// serve answers calls until the broker's end of the control socket closes.
func serve() {
	first, _ := accept()
	var question request
	if first == nil || first.receive(&question) != nil {
		return
	}
	// This runs on the main thread, whose working folder is the one that all threads share.
	err := question.Setup.apply()
	_ = first.send(reply{Err: toWire(err)})
	_ = first.socket.Close()
	if err != nil {
		return
	}
	commands := newSupervisor(&question.Setup)
	for {
		next, fds := accept()
		if next == nil {
			return
		}
		go answer(next, fds, commands)
	}
}

// accept returns the next call and the descriptors that came with it, or nil when there are no more.
func accept() (*call, []int) {
	fds, err := receiveRights(unix.Stdin)
	if err != nil || len(fds) == 0 {
		return nil, nil
	}
	return newCall(fds[0]), fds[1:]
}

func answer(c *call, fds []int, commands *supervisor) {
	defer c.socket.Close()
	defer closeAll(fds)
	var question request
	if c.receive(&question) != nil {
		return
	}
	var result reply
	var err error
	switch question.Op {
	case opExec:
		cancelled := make(chan struct{})
		go func() {
			defer close(cancelled)
			_ = c.receive(new(frame))
		}()
		result.Code, err = commands.run(question.Process, fds, cancelled)
	case opWrite:
		err = files.Write(question.Path, &contentReader{call: c}, 0o644)
	case opRead:
		sendFile(c, question.Path)
		return
	case opList:
		result.Files, err = files.List(question.Path)
	case opRemove:
		err = files.RemoveAll(question.Path)
	case opBusy:
		// -1 stands for every process of the namespace but this one.
		result.Busy = !errors.Is(unix.Kill(-1, 0), unix.ESRCH)
	case opMeasure:
		result.Size, err = measure(commands.setup.layers)
	case opKillAll:
		_ = unix.Kill(-1, unix.SIGKILL)
	case opListen:
		err = sendListener(c, question.At)
	}
	result.Err = toWire(err)
	_ = c.send(result)
}

func sendFile(c *call, path string) {
	file, err := files.Open(path)
	_ = c.send(reply{Err: toWire(err)})
	if err == nil {
		defer file.Close()
		_ = c.sendContent(file)
	}
}
