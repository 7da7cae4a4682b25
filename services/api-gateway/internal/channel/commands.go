package channel

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	channelv1 "github.com/runmesh/runmesh/gen/go/runmesh/channel/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
)

// commandTimeout keeps one call from holding up those behind it, or the channel's end.
const commandTimeout = 20 * time.Second

// obey carries out commands until the connection ends. It reads none ahead, so a flood waits at its sender.
func (c *channel) obey(ctx context.Context) {
	for {
		err := c.obeyNext(ctx)
		switch {
		case err == nil:
			continue
		case status.Code(err) == codes.ResourceExhausted:
			c.end(ctx, err)
		case errors.Is(err, errTooLarge):
			_ = c.conn.Close(websocket.StatusMessageTooBig, "the message is over "+c.Limit.String()+"; send anything larger as a file")
		}
		return
	}
}

func (c *channel) obeyNext(ctx context.Context) error {
	holding, release := context.WithCancel(ctx)
	defer release()
	kind, data, err := c.read(ctx, holding)
	if err != nil {
		return err
	}
	c.heard.Store(true)
	c.busy.Lock()
	defer c.busy.Unlock()
	if c.ended {
		return nil
	}
	message, err := decode(kind, data)
	if err == nil {
		err = c.call(ctx, message)
	}
	reply := &channelv1.Reply{Id: message.GetId(), Error: failureOf(err)}
	return c.write(ctx, &channelv1.ServerMessage{Kind: &channelv1.ServerMessage_Reply{Reply: reply}})
}

func (c *channel) call(ctx context.Context, message *channelv1.ClientMessage) (err error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	runs, approvals := runv1.NewRunServiceClient(c.Scheduler), approvalv1.NewApprovalServiceClient(c.Scheduler)
	aim := func(run *string) { *run = cmp.Or(*run, c.run) }
	switch command := message.GetCommand().(type) {
	case *channelv1.ClientMessage_Cancel:
		aim(&command.Cancel.Id)
		_, err = runs.CancelRun(ctx, command.Cancel)
	case *channelv1.ClientMessage_Input:
		aim(&command.Input.Id)
		_, err = runs.SignalRun(ctx, command.Input)
	case *channelv1.ClientMessage_Steer:
		aim(&command.Steer.Id)
		_, err = runs.SteerRun(ctx, command.Steer)
	case *channelv1.ClientMessage_Approve:
		aim(&command.Approve.RunId)
		_, err = approvals.Approve(ctx, command.Approve)
	case *channelv1.ClientMessage_Reject:
		aim(&command.Reject.RunId)
		_, err = approvals.Reject(ctx, command.Reject)
	case *channelv1.ClientMessage_Revise:
		aim(&command.Revise.RunId)
		_, err = approvals.Revise(ctx, command.Revise)
	case *channelv1.ClientMessage_Ping:
	default:
		err = status.Error(codes.InvalidArgument, "the message has no command; give it one of cancel, approve, reject, revise, input, steer and ping")
	}
	return err
}
