package rest

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/api-gateway/internal/channel"
)

const channelRoute = "GET /v1/runs/{id}/channel"

// channels answers the handshakes of WebSockets. What it refuses gets an ordinary error.
type channels struct {
	server  *channel.Server
	events  events
	tickets tickets
	origins []string
}

// admit checks the origin, since a browser lets any page open a WebSocket, and only then puts a token in
// place of a ticket.
func (c channels) admit(next http.Handler) http.Handler {
	handshakes := http.NewServeMux()
	handshakes.HandleFunc(channelRoute, func(w http.ResponseWriter, r *http.Request) {
		if err := c.checkOrigin(r); err != nil {
			refuse(w, r, err)
			return
		}
		if query := r.URL.Query(); query.Has("ticket") {
			if err := requireUpgrade(w, r); err != nil {
				refuse(w, r, err)
				return
			}
			redeemed, err := c.tickets.spend(r.Context(), query.Get("ticket"), r.PathValue("id"))
			if err != nil {
				refuse(w, r, err)
				return
			}
			r = withBearer(r, "ticket", redeemed.GetToken())
		}
		next.ServeHTTP(w, r)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if serves(handshakes, r) {
			handshakes.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// checkOrigin lets a request with no origin pass, since that is no page's.
func (c channels) checkOrigin(r *http.Request) error {
	origin := r.Header.Get("Origin")
	if page, err := url.Parse(origin); origin == "" || slices.Contains(c.origins, origin) || err == nil && page.Host != "" && strings.EqualFold(page.Host, r.Host) {
		return nil
	}
	return refuseOrigin(origin)
}

func requireUpgrade(w http.ResponseWriter, r *http.Request) error {
	if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return nil
	}
	w.Header().Set("Upgrade", "websocket")
	return &runtime.HTTPStatusError{
		HTTPStatus: http.StatusUpgradeRequired,
		Err:        status.Error(codes.InvalidArgument, "this route is a WebSocket; check that any proxy passes the Upgrade header on"),
	}
}

func (c channels) open(w http.ResponseWriter, r *http.Request, path map[string]string) {
	watch, err := c.events.open(r, path["run_id"])
	if err == nil {
		err = requireUpgrade(w, r)
	}
	if err != nil {
		writeError(w, err)
		return
	}
	c.server.Serve(w, r, path["run_id"], func() ([]*eventv1.Event, error) {
		message, err := watch.Recv()
		return message.GetEvents(), err
	})
}
