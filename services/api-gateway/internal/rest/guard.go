package rest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/httpbody"
	"github.com/runmesh/runmesh/services/internal/modelhttp"
	"github.com/runmesh/runmesh/services/internal/quota"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

// routes are all the routes, by who may call them.
type routes struct {
	// open need no token.
	open *http.ServeMux
	// compatible speak the API of OpenAI or of Anthropic, in their errors too.
	compatible *http.ServeMux
	// own has all the rest.
	own http.Handler
}

// requireToken turns a stranger away from all but the open routes, before anything is read. It gives
// the request a context that has who the caller claims to be, and whose calls carry the token, by which each service
// decides what the caller may do.
func requireToken(gate *access.Gate, limits *config.Limits, all routes) http.Handler {
	own, anyone := requireRoom(gate, limits.Request(), refuse, requireTextURL(all.own)), requireRoom(gate, limits.RunInput, refuse, requireTextURL(all.open))
	compatible := requireRoom(gate, limits.ModelRequest, func(w http.ResponseWriter, r *http.Request, err error) {
		quota.SetRetryAfter(w.Header(), err)
		modelhttp.WriteError(w, r, http.StatusTooManyRequests, status.Convert(err).Message())
	}, all.compatible)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if serves(all.open, r) {
			anyone.ServeHTTP(w, r)
			return
		}
		next, token := own, modelhttp.Bearer(r)
		turnAway := func(why string) { refuse(w, r, status.Error(codes.Unauthenticated, why)) }
		if serves(all.compatible, r) {
			next, token = compatible, modelhttp.Token(r)
			turnAway = func(why string) { modelhttp.WriteError(w, r, http.StatusUnauthorized, why) }
		}
		if claimed, err := gate.Recognize(token); err != nil {
			turnAway(status.Convert(err).Message())
		} else {
			next.ServeHTTP(w, r.WithContext(auth.With(rpc.WithToken(r.Context(), token), claimed)))
		}
	})
}

// requireRoom counts a request, with its body up to the most that is ever held of one. Whether it will last is
// not known here, so each counts as a watch, and its owner counts it again. Strangers' webhooks share the
// room of one tenant, and probes need none.
func requireRoom(gate *access.Gate, most units.Size, turnAway func(http.ResponseWriter, *http.Request, error), next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tenant, size := auth.Caller(r.Context()).Tenant, r.ContentLength
		if size < 0 || size > int64(most) {
			size = int64(most)
		}
		_, err := gate.Hold(r.Context(), tenant, size)
		if err == nil && (tenant != "" || size > 0) {
			err = gate.Enter(r.Context(), tenant, true)
		}
		if err != nil {
			turnAway(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func serves(mux *http.ServeMux, r *http.Request) bool {
	_, pattern := mux.Handler(r)
	return pattern != ""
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

// readStrangersBody is readBody for a caller who has no token, and so may not take long.
func readStrangersBody(w http.ResponseWriter, r *http.Request, limit units.Size, overLimit error) ([]byte, error) {
	const patience = 30 * time.Second
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(patience))
	body, err := readBody(r, limit, overLimit)
	if err == nil {
		_ = connection.SetReadDeadline(time.Time{})
	}
	return body, err
}

// readBody reads no further than the limit.
func readBody(r *http.Request, limit units.Size, overLimit error) ([]byte, error) {
	switch body, err := httpbody.Read(r, limit); {
	case errors.Is(err, httpbody.ErrTooLarge):
		return nil, tooLarge(overLimit)
	case err != nil:
		return nil, invalid(err)
	default:
		return body, nil
	}
}
