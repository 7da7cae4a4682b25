package hosted

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	attempts     = 5
	firstWait    = 250 * time.Millisecond
	longestWait  = 30 * time.Second
	replyTimeout = 3 * time.Minute
	// LargestReply bounds a reply, and each message of a stream.
	LargestReply = 8 << 20
)

// client follows no redirect, because a key in a vendor's own header would follow it to any host.
var client = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 16,
		IdleConnTimeout: 30 * time.Second, TLSHandshakeTimeout: 30 * time.Second,
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	},
}

// Key reads a driver's key from the variable that its settings name.
func Key(vendor, variable string) (string, error) {
	key := strings.TrimSpace(os.Getenv(variable))
	if key == "" || !httpguts.ValidHeaderFieldValue(key) {
		return "", fmt.Errorf("sandboxes.%s.api_key_env names %s, which holds no key; set it in the sandbox-broker's environment", vendor, variable)
	}
	return key, nil
}

// API is a vendor's HTTP API.
type API struct {
	// Vendor is the driver's name.
	Vendor string
	URL    string
	// Header and Query go with every request.
	Header http.Header
	Query  url.Values
	// Key is kept out of errors.
	Key string
}

// Request is one call.
type Request struct {
	Method, Path string
	Query        url.Values
	Header       http.Header
	// Body is sent as JSON, or as it is if it is a []byte.
	Body any
	// Once is for a call that must not take effect twice. It is repeated only after a 429.
	Once bool
	// Secrets are in Body, and are kept out of errors.
	Secrets []string
}

// Call decodes the answer to a request into reply, unless that is nil, and returns its header.
func (a *API) Call(ctx context.Context, request Request, reply any) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	body, header, err := a.Open(ctx, request)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, LargestReply))
	if err == nil && reply != nil {
		err = json.Unmarshal(text, reply)
	}
	if err != nil {
		return nil, a.failure(request, 0, "its reply cannot be read: "+err.Error())
	}
	return header, nil
}

// Do is Call for a request whose answer says nothing.
func (a *API) Do(ctx context.Context, request Request) error {
	_, err := a.Call(ctx, request, nil)
	return err
}

// Open returns the answer to a request as a stream. It tries again while the vendor is busy or failing.
func (a *API) Open(ctx context.Context, request Request) (io.ReadCloser, http.Header, error) {
	payload, raw := request.Body.([]byte)
	if !raw && request.Body != nil {
		var err error
		if payload, err = json.Marshal(request.Body); err != nil {
			return nil, nil, err
		}
	}
	for attempt := 1; ; attempt++ {
		body, header, failure := a.send(ctx, request, payload)
		if failure == nil {
			return body, header, nil
		}
		seconds, _ := strconv.ParseUint(header.Get("Retry-After"), 10, 31)
		asked := time.Duration(seconds) * time.Second
		again := failure.Status == http.StatusTooManyRequests || failure.unsure() && !request.Once
		if !again || attempt == attempts || asked > longestWait {
			return nil, nil, cmp.Or[error](ctx.Err(), failure)
		}
		if err := Wait(ctx, max(asked, backoff(attempt))); err != nil {
			return nil, nil, err
		}
	}
}

func (a *API) send(ctx context.Context, request Request, payload []byte) (io.ReadCloser, http.Header, *Error) {
	out, err := http.NewRequestWithContext(ctx, request.Method, strings.TrimRight(a.URL, "/")+request.Path, bytes.NewReader(payload))
	if err != nil {
		return nil, nil, a.failure(request, 0, err.Error())
	}
	query := url.Values{}
	maps.Copy(query, a.Query)
	maps.Copy(query, request.Query)
	out.URL.RawQuery = query.Encode()
	out.Header.Set("User-Agent", "runmesh")
	if payload != nil {
		out.Header.Set("Content-Type", "application/json")
	}
	maps.Copy(out.Header, a.Header)
	maps.Copy(out.Header, request.Header)

	response, err := client.Do(out)
	if err != nil {
		return nil, nil, a.failure(request, 0, err.Error())
	}
	if response.StatusCode/100 == 2 {
		return response.Body, response.Header, nil
	}
	defer response.Body.Close()
	var said struct {
		Message string
		Error   struct{ Message string }
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&said)
	message := cmp.Or(said.Message, said.Error.Message, http.StatusText(response.StatusCode))
	return nil, response.Header, a.failure(request, response.StatusCode, message)
}

// failure hides each word of a secret, since a vendor may quote the token of "Bearer TOKEN" alone.
func (a *API) failure(request Request, status int, message string) *Error {
	words := strings.Fields(a.Key + " " + strings.Join(request.Secrets, " "))
	slices.SortFunc(words, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, word := range words {
		pairs = append(pairs, word, "[secret]")
	}
	return &Error{a.Vendor, request.Method + " " + request.Path, status, strings.NewReplacer(pairs...).Replace(message)}
}

func backoff(attempt int) time.Duration {
	return firstWait<<(attempt-1) + rand.N(firstWait)
}

// Wait lets time pass, unless ctx ends first.
func Wait(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
