package docker

import (
	"bufio"
	"context"
	"errors"
	"io"
	"syscall"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"
)

// stream is a connection to a program, whose two outputs the daemon sends as one.
type stream struct {
	client.HijackedResponse
	stdout *bufio.Reader
	// close returns once stderr's writer is no longer in use.
	close func()
	// complaint is the start of stderr.
	complaint excerpt
}

// split returns a stream that is cut off when ctx ends.
func split(ctx context.Context, connection client.HijackedResponse, stderr io.Writer) *stream {
	reader, writer := io.Pipe()
	s, ended := &stream{HijackedResponse: connection, stdout: bufio.NewReader(reader)}, make(chan struct{})
	go func() {
		defer close(ended)
		_, err := stdcopy.StdCopy(writer, io.MultiWriter(&s.complaint, stderr), untilReset{connection.Reader})
		writer.CloseWithError(err)
	}()
	detach := context.AfterFunc(ctx, connection.Close)
	s.close = func() {
		detach()
		connection.Close()
		_ = reader.Close()
		<-ended
	}
	return s
}

// untilReset ends where the daemon closed the socket with input unread, which follows all its output.
type untilReset struct{ io.Reader }

func (u untilReset) Read(data []byte) (int, error) {
	n, err := u.Reader.Read(data)
	if errors.Is(err, syscall.ECONNRESET) {
		err = io.EOF
	}
	return n, err
}

// excerpt keeps the start of what a container says.
type excerpt []byte

func (e *excerpt) Write(data []byte) (int, error) {
	*e = append(*e, data[:min(len(data), 500-len(*e))]...)
	return len(data), nil
}
