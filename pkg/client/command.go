package client

import (
	"bytes"
	"io"
	"slices"
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// Command is a script and how to run it.
type Command struct {
	Script string

	// Interpreter is the program and its first arguments, to which the script's path is added.
	//
	// Defaults to sh -e.
	Interpreter []string

	// Env goes over the sandbox's own variables.
	Env map[string]string

	// Dir is the folder to start in.
	//
	// Defaults to /workspace.
	Dir string

	// Timeout is how long the command may take.
	//
	// Defaults to no limit.
	Timeout time.Duration

	// Stdin may be nil.
	Stdin io.Reader

	// Stdout and Stderr get the output as it comes. Where one is nil, the [Exit] has that output.
	Stdout, Stderr io.Writer
}

// Exit is what a command left.
type Exit struct {
	// Code is the exit code, or 128 plus the number of the signal that ended the command.
	Code           int
	Stdout, Stderr []byte
	// Attachments are the files that it left in /mnt/output.
	Attachments []Attachment
	// Refusals are the connections that a [DirectSandbox] was refused. A run's are among its events.
	Refusals []*eventv1.SandboxRefused
}

// chunked is a writer whose function gets pieces that fit a message, and that it may keep.
type chunked func([]byte) error

func (send chunked) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, uploadChunk) {
		if err := send(bytes.Clone(chunk)); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
