package httptool

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"google.golang.org/protobuf/types/known/durationpb"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/webhook"
)

// longestReason bounds why a delivery failed, in characters. net/http may quote what a server sent.
const longestReason = 500

// CheckEndpoint refuses an endpoint to which no delivery could be sent as things are.
func (c *Caller) CheckEndpoint(ctx context.Context, endpoint *brokerv1.Endpoint) error {
	_, _, err := c.newDelivery(ctx, endpoint, nil)
	return err
}

// Deliver makes one attempt at a webhook's delivery. Its error is a secret.StorageError, which is no
// fault of the endpoint's.
func (c *Caller) Deliver(ctx context.Context, delivery *brokerv1.DeliverRequest, signer webhook.Signer, timeout time.Duration) (*brokerv1.DeliverResponse, error) {
	request, secrets, err := c.newDelivery(ctx, delivery.GetEndpoint(), delivery.GetBody())
	if errors.As(err, new(secret.StorageError)) {
		return nil, err
	} else if err != nil {
		return undelivered(err, secrets), nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, callError{fault.Timeout, fmt.Errorf("timed out after %s", timeout)})
	defer cancel()
	maps.Copy(request.Header, signer.Sign(delivery.GetId(), time.Now(), delivery.GetBody()))
	// A transport follows no redirect.
	response, err := c.Egress.Transport(len(secrets) > 0).RoundTrip(request.WithContext(ctx))
	if err != nil {
		return undelivered(err, secrets), nil
	}
	// The body is never quoted: it may echo the event, which must not outlive its run.
	defer response.Body.Close()
	if response.StatusCode/100 == 2 {
		return &brokerv1.DeliverResponse{}, nil
	}
	refusal := &brokerv1.DeliverResponse{Error: answered(response), Gone: response.StatusCode == http.StatusGone, RetryAfter: retryAfter(response.Header)}
	if response.StatusCode/100 == 3 {
		refusal.Error += ", and a redirect is not followed"
	}
	return refusal, nil
}

func (c *Caller) newDelivery(ctx context.Context, endpoint *brokerv1.Endpoint, body []byte) (*http.Request, secret.Set, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint.GetUrl(), bytes.NewReader(body))
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("the URL is not valid: %w", withoutURL(err))
	case request.URL.Scheme != "https" && request.URL.Scheme != "http":
		return nil, nil, errors.New("the URL must start with https:// or http://")
	case request.URL.User != nil:
		return nil, nil, errors.New("the URL holds a user or a password; store that as a secret, and name it in an Authorization header")
	}
	host, err := egress.HostOf(request.URL)
	if err != nil {
		return nil, nil, fmt.Errorf("the URL is not valid: %w", err)
	}
	header, secrets, err := c.Secrets.ExpandBasic(ctx, endpoint.GetTenant(), endpoint.GetHeaders())
	if err != nil {
		return nil, nil, err
	}
	for name := range header {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, nil, fmt.Errorf("%.80q cannot be a header's name", name)
		} else if name == "Content-Type" || strings.HasPrefix(name, "Webhook-") {
			return nil, nil, fmt.Errorf("runmesh sets the header %s itself; take it out of the headers", name)
		}
	}
	request.Header = http.Header{"User-Agent": {"runmesh"}, "Content-Type": {"application/json"}}
	maps.Copy(request.Header, header)
	return request, secrets, cmp.Or(CheckHeaders(header), secrets.CheckHost(host), c.Egress.CheckLiteral(host))
}

func undelivered(err error, secrets secret.Set) *brokerv1.DeliverResponse {
	_, reason := Explain(err)
	return &brokerv1.DeliverResponse{Error: strings.ToValidUTF8(fmt.Sprintf("%.*s", longestReason, secrets.Scrubber().Text(reason)), "\ufffd")}
}

// retryAfter reads either form of the header: seconds, or a date.
func retryAfter(header http.Header) *durationpb.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return durationpb.New(time.Duration(seconds) * time.Second)
	}
	if date, err := http.ParseTime(text); err == nil {
		return durationpb.New(time.Until(date))
	}
	return nil
}
