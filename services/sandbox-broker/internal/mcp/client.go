// Package mcp calls the tools of MCP servers: over stdio in a run's sandbox, or over streamable HTTP.
package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/httptool"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

// defaultIdle outlasts a model's turn, so that a server keeps its state while an agent works.
const defaultIdle = 5 * time.Minute

// Client holds the sessions of one broker. Its owner must Stop it.
type Client struct {
	Runner *command.Runner
	HTTP   *httptool.Caller
	Files  *files.Store
	// Limit bounds what a server sends for one call.
	Limit units.Size
	// Idle is how long a session stays open with no call. Zero means five minutes.
	Idle time.Duration

	pool pool
}

// attempt is one attempt at a call.
type attempt struct {
	*Client
	run      driver.ID
	call     *brokerv1.ToolCall
	scrubber secret.Scrubber
	key      sessionKey
	dial     dialer
	trace    command.Trace
}

// Call makes one attempt at a call. An error means that the outcome is unknown.
func (c *Client) Call(ctx context.Context, request *brokerv1.CallToolRequest) (*brokerv1.CallToolResponse, error) {
	ticket, call := request.GetTicket(), request.GetCall()
	a := &attempt{Client: c, run: command.IDOf(ticket.GetTenant(), ticket.GetRunId(), call.GetSandbox().GetName()), call: call}
	over := a.overStdio
	if call.GetMcp().GetServer().GetUrl() != "" {
		over = a.overHTTP
	}
	var reply *brokerv1.CallToolResponse
	result, err := over(ctx)
	if err == nil {
		reply, err = a.store(ctx, result)
	}
	if err != nil {
		if reply, err = a.failed(ctx, err); err != nil {
			return nil, err
		}
	}
	reply.Checkpoint, reply.Refusals = a.trace.Checkpoint, a.trace.Refusals
	return reply, nil
}

// Close ends the sessions with the servers in a sandbox, and waits until their processes are gone.
func (c *Client) Close(sandbox driver.ID) {
	c.pool.closeWhere(func(key sessionKey) bool { return key.run == sandbox && !key.remote })
}

// CloseRun ends all of a run's sessions.
func (c *Client) CloseRun(tenant, run string) {
	c.pool.closeWhere(func(key sessionKey) bool { return key.run.Tenant == tenant && key.run.Owner() == run })
}

// Stop ends every session.
func (c *Client) Stop() {
	c.pool.closeWhere(func(sessionKey) bool { return true })
}

// keyOf takes all that a session is opened with. A run's files may each have a server of one name.
func keyOf(run driver.ID, settings ...any) sessionKey {
	return sessionKey{run: run, settings: sha256.Sum256([]byte(jsontext.Of(settings)))}
}

// perform makes the call within its time-out, on a session that it may have to open.
func (a *attempt) perform(ctx context.Context) (result, error) {
	if timeout := a.call.GetTimeout().AsDuration(); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, serverError{fault.Timeout, fmt.Errorf("it did not answer within %s", timeout)})
		defer cancel()
	}
	var outcome result
	tool := a.call.GetMcp().GetTool()
	err := a.inSession(ctx, func(ctx context.Context, s *session) (err error) {
		if tool == "" {
			outcome, err = a.listing(ctx, s)
		} else {
			outcome, err = a.callTool(ctx, s)
		}
		return err
	})
	if failure, ok := errors.AsType[*callFailure](err); ok && failure.unknown {
		failure.unknown = tool != ""
		if errors.As(err, new(cutOffError)) && (tool == "" || a.repeatable(ctx, tool)) {
			failure.unknown, failure.transient = false, true
		}
	}
	return outcome, err
}

// repeatable asks a new session whether a tool is read-only or idempotent.
func (a *attempt) repeatable(ctx context.Context, name string) bool {
	var tools []listedTool
	err := a.inSession(ctx, func(ctx context.Context, s *session) (err error) {
		tools, err = a.listTools(ctx, s)
		return err
	})
	return err == nil && slices.ContainsFunc(tools, func(tool listedTool) bool { return tool.Name == name && tool.Repeatable })
}

// inSession runs work, and once more on a new session if the old one ended before it got the request.
func (a *attempt) inSession(ctx context.Context, work func(context.Context, *session) error) error {
	for first := true; ; first = false {
		s, err := a.pool.acquire(ctx, a.key, a.dial)
		if err != nil {
			return &callFailure{cause: err}
		}
		failure := s.use(ctx, work)
		a.pool.release(s, cmp.Or(a.Idle, defaultIdle))
		if failure == nil {
			return nil
		} else if !first || !failure.stale {
			return failure
		}
	}
}
