package auth

import (
	"crypto/rand"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Ticket is exchanged for a token, once.
type Ticket struct {
	ID string
	// Holder is who that token stands for. Its End is the latest that the token may have.
	Holder Principal
	// Channel is the run whose channel the ticket opens, or empty if it signs in.
	Channel string
	End     time.Time
}

// NewTicket stores nothing: a ticket leaves a record only when it is spent.
func (k *Keyring) NewTicket(holder Principal, channel string, end time.Time) (string, error) {
	signed := claimsOf(holder, end)
	signed.ID, signed.Channel = rand.Text(), channel
	if !holder.End.IsZero() {
		signed.Until = jwt.NewNumericDate(holder.End)
	}
	return k.sign(tickets, signed)
}

// RecognizeTicket returns what a ticket says, if this mesh issued it. It may have ended, or be spent.
func (k *Keyring) RecognizeTicket(text string) (Ticket, bool) {
	signed, ok := k.open(tickets, text)
	if !ok {
		return Ticket{}, false
	}
	ticket := Ticket{ID: signed.ID, Holder: signed.principal(), Channel: signed.Channel, End: signed.ExpiresAt.Time}
	if ticket.Holder.End = (time.Time{}); signed.Until != nil {
		ticket.Holder.End = signed.Until.Time
	}
	return ticket, true
}
