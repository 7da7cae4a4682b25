// Package httptool calls users' HTTP tools, and the endpoints of their webhooks.
package httptool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/identity"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

const (
	mostRedirects = 5
	// pause is the time between two tries to read a secret.
	pause = 500 * time.Millisecond
)

// Caller makes each call once. Whether to repeat one is the workflow's choice.
type Caller struct {
	Egress  *egress.Guard
	Secrets *secret.Store
	// Limit bounds a reply's body, once it is decompressed.
	Limit units.Size
	Log   *slog.Logger
}

// Call returns a tool's result, or why there is none.
func (c *Caller) Call(ctx context.Context, ticket *effectv1.Ticket, call *brokerv1.HttpCall) *brokerv1.CallHttpResponse {
	header, secrets, err := c.Headers(ctx, ticket.GetTenant(), call.GetHeaders())
	scrubber := secrets.Scrubber()
	if err != nil {
		return failed(call, err, scrubber)
	}
	if timeout := call.GetTimeout().AsDuration(); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, callError{fault.Timeout, fmt.Errorf("timed out after %s", timeout)})
		defer cancel()
	}
	value, err := c.exchange(ctx, call, ticket.GetCapability(), header, secrets, scrubber)
	if err != nil {
		return failed(call, err, scrubber)
	}
	return &brokerv1.CallHttpResponse{Result: &brokerv1.CallHttpResponse_Value{Value: &corev1.Json{Text: value}}}
}

// Headers puts a tenant's secrets into headers. It outlasts an outage of NATS, which is no reason to
// fail a call that has not been made.
func (c *Caller) Headers(ctx context.Context, tenant string, templates map[string]string) (http.Header, secret.Set, error) {
	for first := true; ; first = false {
		header, secrets, err := c.Secrets.Expand(ctx, tenant, templates)
		if !errors.As(err, new(secret.StorageError)) || ctx.Err() != nil {
			return header, secrets, err
		}
		if first {
			c.Log.WarnContext(ctx, "an HTTP tool waits for the secret store; check that NATS is running", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (c *Caller) exchange(ctx context.Context, call *brokerv1.HttpCall, capability string, header http.Header, secrets secret.Set, scrubber secret.Scrubber) (string, error) {
	request, err := newRequest(ctx, call, header)
	if err == nil {
		err = CheckHost(request, secrets)
	}
	if err != nil {
		return "", callError{fault.Failed, err}
	}
	if call.GetIdentity() {
		request.Header.Set(identity.Header, capability)
	}
	client := http.Client{
		Transport:     c.Egress.Transport(len(secrets) > 0),
		CheckRedirect: func(next *http.Request, before []*http.Request) error { return checkRedirect(next, before, secrets) },
	}
	response, err := client.Do(request)
	if err != nil {
		return "", withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return "", ReadRefusal(response, scrubber)
	}
	return readResult(response, c.Limit, scrubber)
}

// CheckHost refuses a request to a host that one of its secrets may not go to.
func CheckHost(request *http.Request, secrets secret.Set) error {
	host, err := egress.HostOf(request.URL)
	if err != nil {
		return err
	}
	return secrets.CheckHost(host)
}

// checkRedirect follows only what fetches. After any other request, a redirect would either send it
// a second time, or turn it into a GET whose success says nothing of it.
func checkRedirect(next *http.Request, before []*http.Request, secrets secret.Set) error {
	last := before[len(before)-1]
	var err error
	switch {
	case last.Method != http.MethodGet && last.Method != http.MethodHead && next.Response.StatusCode != http.StatusSeeOther:
		return http.ErrUseLastResponse
	case len(before) > mostRedirects:
		err = fmt.Errorf("that is over the limit of %d redirects", mostRedirects)
	case last.URL.Scheme == "https" && next.URL.Scheme != "https":
		err = errors.New("that leaves TLS")
	default:
		err = CheckHost(next, secrets)
	}
	if err != nil {
		return fmt.Errorf("redirected to %s: %w", withoutQuery(next.Response.Header.Get("Location")), err)
	}
	// It would tell the next host the arguments.
	if before[0].Header["Referer"] == nil {
		next.Header.Del("Referer")
	}
	// Whoever has the token can show it to the tool as the agent's, and a host that was redirected to
	// chooses where the request goes next.
	if next.URL.Host != last.URL.Host || last.Header[identity.Header] == nil {
		next.Header.Del(identity.Header)
	}
	return nil
}

func withoutQuery(url string) string {
	url, _, _ = strings.Cut(url, "?")
	return url
}
