package client

import (
	"context"
	"iter"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
)

// AllTenants makes [Client.Keys] list those of every tenant, which only an operator may.
const AllTenants = "-"

// KeyOptions are the optional parts of a new API key.
type KeyOptions struct {
	// Tenant is where the key acts. The default is the caller's, and only an operator may name another.
	Tenant string
	// TTL is how long it lasts. With 0, it lasts as long as the caller's own key.
	TTL time.Duration
}

// CreateKey makes an API key. No later call returns its token.
func (c *Client) CreateKey(ctx context.Context, name string, role keyv1.Role, options KeyOptions) (*keyv1.Key, error) {
	request := &keyv1.CreateKeyRequest{Tenant: options.Tenant, Name: name, Role: role}
	if options.TTL != 0 {
		request.Expiration = &keyv1.CreateKeyRequest_Ttl{Ttl: durationpb.New(options.TTL)}
	}
	reply, err := c.keys().CreateKey(ctx, request)
	return reply.GetKey(), err
}

// Keys yields a tenant's keys, or those of the caller's if it is empty, oldest first and with those
// that have ended. An error ends the sequence.
func (c *Client) Keys(ctx context.Context, tenant string) iter.Seq2[*keyv1.Key, error] {
	return pages(func(token string) ([]*keyv1.Key, string, error) {
		reply, err := c.keys().ListKeys(ctx, &keyv1.ListKeysRequest{Tenant: tenant, PageToken: token})
		return reply.GetKeys(), reply.GetNextPageToken(), err
	})
}

// RevokeKey ends a key and the run tokens, tickets and sessions that it issued.
func (c *Client) RevokeKey(ctx context.Context, id string) (*keyv1.Key, error) {
	reply, err := c.keys().RevokeKey(ctx, &keyv1.RevokeKeyRequest{Id: id})
	return reply.GetKey(), err
}

// RunTokenOptions are the optional parts of a run token.
type RunTokenOptions struct {
	// Rights are what it may do beyond reading.
	Rights []keyv1.RunRight
	// TTL is how long it lasts: 15 minutes by default, and at most a day.
	TTL time.Duration
}

// CreateRunToken makes a short-lived token for one run, which is safe to hand to a browser.
func (c *Client) CreateRunToken(ctx context.Context, runID string, options RunTokenOptions) (*keyv1.CreateRunTokenResponse, error) {
	request := &keyv1.CreateRunTokenRequest{RunId: runID, Rights: options.Rights}
	if options.TTL != 0 {
		request.Ttl = durationpb.New(options.TTL)
	}
	return c.keys().CreateRunToken(ctx, request)
}

// TicketOptions make a ticket one for a run's channel. Without them it signs a browser in as the caller.
type TicketOptions struct {
	// RunID is the run whose channel it opens.
	RunID string
	// Rights are what that channel may do beyond reading. Those that the caller lacks are left out.
	Rights []keyv1.RunRight
}

// CreateTicket makes a ticket, which is safe in a URL since it is short-lived and works once.
func (c *Client) CreateTicket(ctx context.Context, options TicketOptions) (*keyv1.CreateTicketResponse, error) {
	return c.keys().CreateTicket(ctx, &keyv1.CreateTicketRequest{RunId: options.RunID, Rights: options.Rights})
}

// Caller says who the client's token stands for, and which mesh it has reached.
func (c *Client) Caller(ctx context.Context) (*keyv1.GetCallerResponse, error) {
	return c.keys().GetCaller(ctx, &keyv1.GetCallerRequest{})
}

func (c *Client) keys() keyv1.KeyServiceClient {
	return keyv1.NewKeyServiceClient(c.conn)
}
