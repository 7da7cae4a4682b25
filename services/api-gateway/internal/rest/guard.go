package rest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/rpc"
	"github.com/runmesh/runmesh/services/internal/units"
)

// requireToken turns a stranger away from all but the open routes, before anything is read. It gives
// the request a context whose calls carry the token, by which each service decides what the caller may do.
func requireToken(keys *auth.Keyring, open *http.ServeMux, guarded http.Handler) http.Handler {
	next, anyone := requireTextURL(guarded), requireTextURL(open)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		_, valid := keys.User(token)
		_, openRoute := open.Handler(r)
		switch {
		case openRoute != "":
			anyone.ServeHTTP(w, r)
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

// limitBody reads a body ahead of its handler.
func limitBody(limits *config.Limits, next http.Handler) http.Handler {
	overLimit := fmt.Errorf(
		"the request is over %s; a run's input may have %s (limits.run_input) and a workflow %s (limits.workflow_source), so send anything larger as a file",
		limits.Request(), limits.RunInput, limits.WorkflowSource)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := readBody(r, limits.Request(), overLimit)
		if err != nil {
			refuse(w, r, err)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// readBody reads no further than the limit.
func readBody(r *http.Request, limit units.Size, overLimit error) ([]byte, error) {
	if r.ContentLength > int64(limit) {
		return nil, tooLarge(overLimit)
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, int64(limit)+1))
	switch {
	case err != nil:
		return nil, brokenBody(err)
	case units.Size(len(body)) > limit:
		return nil, tooLarge(overLimit)
	default:
		return body, nil
	}
}
