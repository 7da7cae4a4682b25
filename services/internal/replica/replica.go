package replica

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// Header has a replica's id: in its answer to a health check, and in each call that is meant for it.
const Header = "runmesh-replica"

// Replica is a connection to one. Its id and its connection never change; the set replaces it instead.
type Replica struct {
	conn *grpc.ClientConn
	// id is empty until it has answered.
	id string
	// sole is set for that of One.
	sole bool

	// The set's lock guards these.
	up, probed bool
	// named is until when its address is taken to be one of the service's.
	named time.Time
}

// ID is that of the replica's data folder, so it outlasts a restart and a change of address.
func (r *Replica) ID() string {
	return r.id
}

func (r *Replica) ready() bool {
	return r.sole || r.up && r.conn.GetState() == connectivity.Ready
}

// Connected returns the replica once its connection is ready or ctx has ended, for a caller whose calls
// do not wait for that.
func (r *Replica) Connected(ctx context.Context) *Replica {
	if r.conn.GetState() == connectivity.Ready {
		return r
	}
	for r.conn.ResetConnectBackoff(); ; {
		r.conn.Connect()
		if state := r.conn.GetState(); state == connectivity.Ready || !r.conn.WaitForStateChange(ctx, state) {
			return r
		}
	}
}

// addressed has a call refused if a load balancer, or an address that was used again, takes it elsewhere.
func (r *Replica) addressed(ctx context.Context) context.Context {
	if r.sole {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, Header, r.id)
}

// Invoke makes a unary call.
func (r *Replica) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	return cutOff(ctx, r.conn.Invoke(r.addressed(ctx), method, request, reply, options...))
}

// NewStream starts a streaming call.
func (r *Replica) NewStream(ctx context.Context, kind *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	opened, err := r.conn.NewStream(r.addressed(ctx), kind, method, options...)
	if err != nil {
		return nil, cutOff(ctx, err)
	}
	return stream{opened, ctx}, nil
}

type stream struct {
	grpc.ClientStream
	caller context.Context
}

func (s stream) RecvMsg(message any) error {
	return cutOff(s.caller, s.ClientStream.RecvMsg(message))
}

// cutOff tells a call that its caller did not cancel to try again. That is how one ends when its
// server stops, or when the set closes the connection to a server that is frozen.
func cutOff(ctx context.Context, err error) error {
	if status.Code(err) == codes.Canceled && ctx.Err() == nil {
		return status.Error(codes.Unavailable, "the call was cut off")
	}
	return err
}

// Check refuses a call that is meant for another replica.
func Check(header metadata.MD, own string) error {
	if meant := header.Get(Header); len(meant) > 0 && meant[0] != own {
		return status.Errorf(codes.Unavailable,
			"a call for the replica %.40s reached %s; give services each replica's own address, or a name that resolves to them all, and no load balancer's", meant[0], own)
	}
	return nil
}

// IDLength is that of every replica's id.
const IDLength = 8

// Held returns the id of something that lives and dies with one replica: a prefix such as "sbx_", the
// replica's id if it has one, and random text.
func Held(prefix, holder string) string {
	return prefix + holder + strings.ToLower(rand.Text())
}

// HolderOf returns the replica that an id from Held names, if any.
func HolderOf(id string) string {
	const randomLength = 26
	if _, rest, _ := strings.Cut(id, "_"); len(rest) == IDLength+randomLength {
		return rest[:IDLength]
	}
	return ""
}
