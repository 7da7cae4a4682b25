package httptool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/pkg/identity"
)

const idempotencyKey = "Idempotency-Key"

var (
	queryMethods = []string{http.MethodGet, http.MethodHead, http.MethodDelete}
	// ownHeaders route, frame or vouch for a request, or would get a reply that cannot be read and scrubbed.
	ownHeaders = []string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Accept-Encoding", idempotencyKey, identity.Header}
)

// CheckHeaders refuses headers that a workflow may not send.
func CheckHeaders(header http.Header) error {
	for name, values := range header {
		if slices.Contains(ownHeaders, name) {
			return fmt.Errorf("runmesh sets the header %s itself; take it out of the headers", name)
		} else if !httpguts.ValidHeaderFieldValue(strings.Join(values, "")) {
			return fmt.Errorf("the header %s holds a control character", name)
		}
	}
	return nil
}

// newRequest takes the call's headers with their secrets in them.
func newRequest(ctx context.Context, call *brokerv1.HttpCall, header http.Header) (*http.Request, error) {
	if err := CheckHeaders(header); err != nil {
		return nil, err
	}
	defaults := map[string]string{"User-Agent": "runmesh", "Accept": "application/json, */*;q=0.8", idempotencyKey: call.GetIdempotencyKey()}
	arguments := cmp.Or(call.GetArguments().GetText(), "{}")
	var body io.Reader
	if !slices.Contains(queryMethods, call.GetMethod()) {
		body, defaults["Content-Type"] = strings.NewReader(arguments), "application/json"
	}
	request, err := http.NewRequestWithContext(ctx, call.GetMethod(), call.GetUrl(), body)
	if err != nil {
		return nil, fmt.Errorf("the URL is not valid: %w", withoutURL(err))
	}
	if body == nil {
		if request.URL.RawQuery, err = mergeQuery(request.URL.RawQuery, arguments); err != nil {
			return nil, err
		}
	}
	request.Header = header
	for name, value := range defaults {
		if header[name] == nil {
			header.Set(name, value)
		}
	}
	return request, nil
}

// mergeQuery adds arguments to the URL's own query. Arguments may be a model's, so they cannot
// replace or repeat a parameter that the author fixed.
func mergeQuery(own, arguments string) (string, error) {
	if arguments == jsontext.Null {
		return own, nil
	}
	members, err := jsontext.Members(arguments)
	if err != nil {
		return "", errors.New("the arguments must be an object, because they become the query")
	}
	var pairs []string
	fixed := map[string]bool{}
	for pair := range strings.FieldsFuncSeq(own, func(r rune) bool { return r == '&' }) {
		name, _, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		pairs, fixed[name] = append(pairs, pair), true
	}
	for _, member := range members {
		values, err := jsontext.Items(member.Value)
		if err != nil {
			values = []string{member.Value}
		}
		for _, value := range values {
			if value == jsontext.Null {
				continue
			} else if fixed[member.Key] {
				return "", fmt.Errorf("the URL already sets %.80q; leave it out of the arguments", member.Key)
			}
			// A string loses its quotes, and all else stays JSON.
			_ = json.Unmarshal([]byte(value), &value)
			pairs = append(pairs, url.QueryEscape(member.Key)+"="+url.QueryEscape(value))
		}
	}
	return strings.Join(pairs, "&"), nil
}

// withoutURL drops the URL that net/http puts in an error, whose query may be long or private.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
