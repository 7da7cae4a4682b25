package dispatch

import (
	"context"
	"sync"

	"google.golang.org/grpc"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/replica"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// mostUnanswered is room for the replies to all that a broker lets a command ask at once.
const mostUnanswered = 1 << 14

// Hearer takes a remark, and calls reply once when that is known. Neither blocks.
type Hearer func(remark *machine.Remark, reply func(line string))

// Converse carries the dialogue of a command until ctx ends. After an outage it hears again all that had no reply.
func (d *Dispatcher) Converse(ctx context.Context, call machine.Call, hear Hearer) {
	for ctx = rpc.WithToken(ctx, d.Token); ; {
		if to, err := d.BrokerOf(ctx, call.Home); err == nil {
			converse(ctx, to, call.Ticket, hear)
		}
		if !rest(ctx) {
			return
		}
	}
}

// converse lasts as long as one stream. What ends that ends the attempt too or passes, so it is no news.
func converse(ctx context.Context, to *replica.Replica, ticket *effectv1.Ticket, hear Hearer) {
	var sending sync.WaitGroup
	defer sending.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := brokerv1.NewCommandServiceClient(to).Converse(ctx, grpc.WaitForReady(true))
	if err != nil {
		return
	}
	replies := make(chan *brokerv1.ConverseRequest, mostUnanswered)
	replies <- &brokerv1.ConverseRequest{Ticket: ticket}
	sending.Go(func() {
		for {
			select {
			case reply := <-replies:
				_ = stream.Send(reply)
			case <-ctx.Done():
				return
			}
		}
	})
	for said, err := stream.Recv(); err == nil; said, err = stream.Recv() {
		hear(&machine.Remark{Ticket: ticket, ConverseResponse: said}, func(line string) {
			select {
			case replies <- &brokerv1.ConverseRequest{Number: said.GetNumber(), Reply: line}:
			default:
				cancel()
			}
		})
	}
}
