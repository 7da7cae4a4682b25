package access

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/apikey"
	"github.com/runmesh/runmesh/services/internal/auth"
)

func refuseTicket(why string) error {
	return status.Errorf(codes.Unauthenticated, "the ticket %s; get another with `runmesh console` or POST /v1/tickets", why)
}

// RecognizeTicket is the part of Spend that reads no store. With no channel, the ticket must be one that signs in.
func (g *Gate) RecognizeTicket(text, channel string) (auth.Ticket, error) {
	switch ticket, issued := g.Keyring.RecognizeTicket(text); {
	case !issued:
		return ticket, refuseTicket("is not valid")
	case !time.Now().Before(ticket.End):
		return ticket, refuseTicket("has expired")
	case ticket.Channel == channel:
		return ticket, nil
	case channel == "":
		return ticket, refuseTicket("opens a run's channel, and does not sign in")
	default:
		return ticket, refuseTicket("is not for this run's channel")
	}
}

// Spend uses a ticket up, and returns who it stands for.
func (g *Gate) Spend(ctx context.Context, text, channel string) (auth.Principal, error) {
	ticket, err := g.RecognizeTicket(text, channel)
	holder := ticket.Holder
	if err == nil && holder.KeyID != "" {
		err = g.Stands(ctx, holder.Tenant, holder.KeyID)
	}
	if err == nil {
		err = g.Keys.Spend(ctx, holder.Tenant, ticket.ID, ticket.End)
	}
	if errors.Is(err, apikey.ErrSpent) {
		err = refuseTicket("has been used")
	}
	return holder, err
}
