package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	ticketv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/key/v1"
	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/journal"
)

const (
	// A person opens a link, and a program a channel.
	signInTicketLife  = 15 * time.Minute
	channelTicketLife = time.Minute
	sessionLife       = 12 * time.Hour
)

// RegisterKeys serves the KeyService, and the TicketService that takes its tickets back.
func RegisterKeys(server *grpc.Server, gate *access.Gate, runs *journal.Journal) {
	keyv1.RegisterKeyServiceServer(server, &Keys{Keyring: gate.Keyring, Store: gate.Keys, Journal: runs})
	ticketv1.RegisterTicketServiceServer(server, &tickets{gate: gate})
}

// CreateTicket implements the KeyService.
func (k *Keys) CreateTicket(ctx context.Context, request *keyv1.CreateTicketRequest) (*keyv1.CreateTicketResponse, error) {
	holder, run, life := auth.Caller(ctx), request.GetRunId(), signInTicketLife
	if run != "" {
		if _, err := k.Journal.Tail(ctx, holder.Tenant, run); err != nil {
			return nil, err
		}
		holder, life = narrowed(holder, run, request.GetRights()), channelTicketLife
	} else if len(request.GetRights()) > 0 {
		return nil, status.Error(codes.InvalidArgument, "a ticket for signing in has its maker's role; leave out rights, or name a run")
	}
	end := endAfter(holder, life)
	ticket, err := k.Keyring.NewTicket(holder, run, end)
	return &keyv1.CreateTicketResponse{Ticket: ticket, ExpireTime: timestamppb.New(end)}, err
}

// narrowed returns a caller as a run token, with those of some rights that it has. A run token keeps its
// own run, since that of a run below would reach files that it does not.
func narrowed(caller auth.Principal, run string, asked []keyv1.RunRight) auth.Principal {
	caller.Rights = slices.DeleteFunc(asked, func(right keyv1.RunRight) bool {
		return caller.Role < keyv1.Role_ROLE_DEVELOPER && !slices.Contains(caller.Rights, right)
	})
	caller.Run, caller.Role = cmp.Or(caller.Run, run), keyv1.Role_ROLE_UNSPECIFIED
	return caller
}

// endAfter returns when something that a caller issues now ends.
func endAfter(caller auth.Principal, life time.Duration) time.Time {
	return caller.NoLaterThan(time.Now().Add(life)).Truncate(time.Second)
}

type tickets struct {
	ticketv1.UnimplementedTicketServiceServer

	gate *access.Gate
}

// SpendTicket implements the TicketService.
func (t *tickets) SpendTicket(ctx context.Context, request *ticketv1.SpendTicketRequest) (*ticketv1.SpendTicketResponse, error) {
	holder, err := t.gate.Spend(ctx, request.GetTicket(), request.GetRunId())
	if err != nil {
		return nil, err
	}
	end := endAfter(holder, sessionLife)
	redeemed := &keyv1.RedeemTicketResponse{ExpireTime: timestamppb.New(end)}
	if holder.Run == "" {
		redeemed.Token, err = t.gate.Keyring.SessionToken(holder, end)
	} else {
		redeemed.Token, err = t.gate.Keyring.RunToken(holder, holder.Run, holder.Rights, end)
	}
	return &ticketv1.SpendTicketResponse{Redeemed: redeemed}, err
}
