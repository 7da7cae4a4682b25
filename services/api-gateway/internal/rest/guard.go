package rest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

// openPaths lists every path that needs no token.
var openPaths = []string{"/healthz", "/readyz"}

// requireToken turns a stranger away before anything is read or routed. It gives the request a
// context whose calls carry the token, by which each service decides what the caller may do.
func requireToken(keys *auth.Keyring, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		_, valid := keys.User(token)
		switch {
		case slices.Contains(openPaths, r.URL.Path) && (r.Method == http.MethodGet || r.Method == http.MethodHead):
			next.ServeHTTP(w, r)
		case !strings.EqualFold(scheme, "Bearer"):
			refuse(w, r, status.Error(codes.Unauthenticated, "this call needs the header Authorization: Bearer TOKEN"))
		case !valid:
			refuse(w, r, status.Error(codes.Unauthenticated, "the token is not valid"))
		default:
			next.ServeHTTP(w, r.WithContext(rpc.WithToken(r.Context(), token)))
		}
	})
}

// requireTextURL refuses what net/http would silently drop, and what no protobuf string can hold.
func requireTextURL(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, err := url.ParseQuery(r.URL.RawQuery)
		if query, _ := url.QueryUnescape(r.URL.RawQuery); !utf8.ValidString(r.URL.Path + " " + query) {
			err = errors.New("it is not UTF-8")
		}
		if err != nil {
			refuse(w, r, status.Errorf(codes.InvalidArgument, "the URL cannot be read: %v; write each value as percent-encoded UTF-8", err))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// limitBody reads a body ahead of its handler, and no further than the limit.
func limitBody(limits *config.Limits, next http.Handler) http.Handler {
	limit := int64(limits.Request())
	overLimit := tooLarge(fmt.Errorf(
		"the request is over %s; a run's input may have %s (limits.run_input) and a workflow %s (limits.workflow_source), so send anything larger as a file",
		limits.Request(), limits.RunInput, limits.WorkflowSource))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > limit {
			refuse(w, r, overLimit)
			return
		}
		body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
		switch {
		case err != nil:
			refuse(w, r, brokenBody(err))
		case int64(len(body)) > limit:
			refuse(w, r, overLimit)
		default:
			r.Body = io.NopCloser(bytes.NewReader(body))
			next.ServeHTTP(w, r)
		}
	})
}
