package rest

import (
	"context"
	"errors"
	"net/http"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	ticketv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/key/v1"
	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

// ticketBody is several times what a ticket needs.
const ticketBody = 8 << 10

// tickets exchanges tickets for tokens, with the mesh's own token, since the caller has none.
type tickets struct {
	client ticketv1.TicketServiceClient
	gate   *access.Gate
}

func (t tickets) redeem(w http.ResponseWriter, r *http.Request) {
	body, err := readStrangersBody(w, r, ticketBody, errors.New(`the body is too large; send only {"ticket": TICKET}`))
	if err != nil {
		refuse(w, r, err)
		return
	}
	request := &keyv1.RedeemTicketRequest{}
	if err := (marshaler{}).Unmarshal(body, request); err != nil {
		writeError(w, invalid(err))
		return
	} else if request.GetTicket() == "" {
		writeError(w, invalid(errors.New(`there is no ticket; send {"ticket": TICKET}`)))
		return
	}
	session, err := t.spend(r.Context(), request.GetTicket(), "")
	if err != nil {
		writeError(w, err)
		return
	}
	writeMessage(w, session)
}

// spend troubles no other service with a forgery.
func (t tickets) spend(ctx context.Context, ticket, channel string) (*keyv1.RedeemTicketResponse, error) {
	if _, err := t.gate.RecognizeTicket(ticket, channel); err != nil {
		return nil, err
	}
	reply, err := t.client.SpendTicket(rpc.WithToken(ctx, t.gate.Keyring.ServiceToken()), &ticketv1.SpendTicketRequest{Ticket: ticket, RunId: channel})
	return reply.GetRedeemed(), err
}
