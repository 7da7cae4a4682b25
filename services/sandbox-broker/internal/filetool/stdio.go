package filetool

import (
	"bytes"
	"context"
	"errors"
	"io"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// runOn has a command killed when its input breaks off, before it can take that for the end.
func runOn(ctx context.Context, session *command.Session, c driver.Command, input io.Reader) (*brokerv1.Exit, error) {
	ctx, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	over := make(chan struct{})
	defer close(over)
	c.Stdin = wholeInput{input, kill, over}
	return session.Run(ctx, c)
}

type wholeInput struct {
	from io.Reader
	kill context.CancelCauseFunc
	over <-chan struct{}
}

func (w wholeInput) Read(buffer []byte) (int, error) {
	n, err := w.from.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		w.kill(err)
		<-w.over
	}
	return n, err
}

// capped drops what is past a size. A sandbox's programs may have been replaced by any others.
type capped struct {
	kept *bytes.Buffer
	size int64
}

func (c *capped) Write(data []byte) (int, error) {
	c.kept.Write(data[:min(int64(len(data)), c.size-int64(c.kept.Len()))])
	return len(data), nil
}
