package mcp

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/httptool"
)

// mostResumptions is how often a broken stream is asked for again, with no progress between.
const mostResumptions = 2

func (a *attempt) overHTTP(ctx context.Context) (result, error) {
	server := a.call.GetMcp().GetServer()
	header, secrets, err := a.HTTP.Headers(ctx, a.run.Tenant, server.GetHeaders())
	if a.scrubber = secrets.Scrubber(); err != nil {
		return result{}, err
	}
	if err := checkHeaders(header); err != nil {
		return result{}, serverError{fault.Failed, err}
	}
	// A secret that has changed, or whose hosts have, gets a new session.
	a.key = keyOf(a.run, server.GetName(), server.GetUrl(), header, secrets)
	a.key.remote = true
	a.dial = func(ctx context.Context, s *session) (w *wire, err error) {
		w = newWire(a.Limit)
		w.blame = func(err error) error { return cutOffError{err} }
		client := &http.Client{Transport: &carrier{a.HTTP.Egress.Transport(len(secrets) > 0), header, secrets, a.scrubber, s, w}}
		transport := sdk.StreamableClientTransport{Endpoint: server.GetUrl(), HTTPClient: client, MaxRetries: mostResumptions, MaxEventSize: -1}
		w.Connection, err = transport.Connect(ctx)
		return w, err
	}
	return a.perform(ctx)
}

func checkHeaders(header http.Header) error {
	for name := range header {
		if strings.HasPrefix(name, "Mcp-") || name == "Accept" || name == "Content-Type" || name == "Last-Event-Id" {
			return fmt.Errorf("the protocol sets the header %s itself; take it out of the server's headers", name)
		}
	}
	return httptool.CheckHeaders(header)
}
