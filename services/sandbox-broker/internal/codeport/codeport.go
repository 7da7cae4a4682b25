// Package codeport runs the program of a `code` step, which talks to its run through a socket in the sandbox.
package codeport

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/dialogue"
)

// patience is how long a client may take to show the token, and a program that has exited to be heard out.
const patience = 5 * time.Second

// port is the socket of one program.
type port struct {
	*dialogue.Talk
	token   string
	replies *dialogue.Outbox
	// result and thrown are how the program said that it ended.
	result json.RawMessage
	thrown *dialogue.Failure
}

// Run runs a program to its end.
func Run(ctx context.Context, talk *dialogue.Talk) (*brokerv1.Exit, error) {
	listener, err := talk.Listen(ctx)
	if err != nil {
		return nil, err
	}
	p := &port{Talk: talk, token: rand.Text(), replies: dialogue.NewOutbox()}
	running, kill := context.WithCancelCause(ctx)
	defer kill(nil)
	exited, exit := context.WithCancel(ctx)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := p.serve(running, exited, listener); err != nil {
			kill(err)
		}
	})
	command := talk.Command
	command.Env = map[string]string{"RUNMESH_SOCKET": listener.Addr().String(), "RUNMESH_SOCKET_TOKEN": p.token}
	ended, err := talk.Run(running, command)
	exit()
	_ = listener.Close()
	serving.Wait()
	switch err = cmp.Or(context.Cause(running), err); {
	case err != nil:
		return nil, err
	case p.thrown != nil:
		return nil, p.thrown
	case p.result != nil:
		ended.Result = &corev1.Json{Text: string(p.result)}
	}
	return ended, nil
}

// serve carries the first connection that has the token.
func (p *port) serve(ctx, exited context.Context, listener net.Listener) error {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return nil
		}
		_ = conn.SetReadDeadline(time.Now().Add(patience))
		shown := make([]byte, len(p.token)+1)
		if _, err := io.ReadFull(conn, shown); err == nil && auth.Equal(string(shown), p.token+"\n") {
			_ = listener.Close()
			return p.carry(ctx, exited, conn)
		}
		_ = conn.Close()
	}
}

var errEnded = errors.New("the program has ended")

func (p *port) carry(ctx, exited context.Context, conn net.Conn) error {
	var writing sync.WaitGroup
	defer writing.Wait()
	defer conn.Close()
	defer p.replies.Close()
	writing.Go(func() { _, _ = io.Copy(conn, p.replies) })
	_ = conn.SetReadDeadline(time.Time{})
	// A process that it left in the background may hold the socket open, and one that is killed may be waiting for room.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(exited, func() { time.AfterFunc(patience, stop) })()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	var refusal error
	_, err := io.Copy(p.Scrub(dialogue.Lines(p.Limit, func(line []byte) error {
		refusal = p.take(ctx, line)
		return refusal
	})), conn)
	if errors.Is(refusal, errEnded) || ctx.Err() != nil || refusal == nil && !errors.As(err, new(*dialogue.Failure)) {
		return nil
	}
	return cmp.Or(refusal, err)
}

// take passes a line on, unless it is the program's last.
func (p *port) take(ctx context.Context, line []byte) (err error) {
	var said struct {
		Done   json.RawMessage `json:"done"`
		Watch  json.RawMessage `json:"watch"`
		Return json.RawMessage `json:"return"`
		Throw  *struct {
			Message string `json:"message"`
			Step    string `json:"step"`
		} `json:"throw"`
	}
	remark := &brokerv1.ConverseResponse{Line: string(line)}
	switch err := json.Unmarshal(line, &said); {
	case err != nil:
		return &dialogue.Failure{Code: fault.Failed, Message: fmt.Sprintf("the program wrote a line to its socket that is no JSON object: %v", err)}
	case said.Throw != nil:
		p.thrown = &dialogue.Failure{Code: fault.Failed, Message: said.Throw.Message, Step: said.Throw.Step}
		return errEnded
	case said.Return != nil:
		text, err := jsontext.Compact(string(said.Return))
		if err != nil {
			return &dialogue.Failure{Code: fault.TooLarge, Message: fmt.Sprintf("what the program returned: %v", err)}
		}
		p.result = json.RawMessage(text)
		return errEnded
	case said.Watch != nil:
		return p.Watch(ctx, remark, p.replies.Put)
	case said.Done != nil:
		// A task that is not run again must not lose its files.
		if remark.Checkpoint, err = p.Save(ctx); err != nil {
			return err
		}
	}
	return p.Say(ctx, remark, p.replies.Put)
}
