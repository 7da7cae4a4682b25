// Package rest serves the API over HTTP, as an ordinary gRPC client of the other services.
package rest

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	filev1 "github.com/runmesh/runmesh/gen/go/runmesh/file/v1"
	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	ticketv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/key/v1"
	triggerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/trigger/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/api-gateway/internal/backend"
	"github.com/runmesh/runmesh/services/api-gateway/internal/channel"
	"github.com/runmesh/runmesh/services/api-gateway/internal/console"
	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/modelhttp"
)

// readyTimeout is how long /readyz waits for the services to answer.
const readyTimeout = 2 * time.Second

// New returns the handler of every route.
func New(ctx context.Context, mesh *backend.Mesh, gate *access.Gate, settings *config.Config) (http.Handler, error) {
	keys, limits := gate.Keyring, &settings.Limits
	useQueryParser()
	noHeaders := func(string) (string, bool) { return "", false }
	api := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, marshaler{}),
		runtime.WithErrorHandler(handleError),
		runtime.WithRoutingErrorHandler(handleNoRoute),
		runtime.WithMiddlewares(refuseQueryBesideBody),
		runtime.WithIncomingHeaderMatcher(noHeaders),
		runtime.WithOutgoingHeaderMatcher(noHeaders),
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		// curl labels any body as a form, which must not turn its POST into a GET.
		runtime.WithDisablePathLengthFallback(),
	)
	for _, exposed := range mesh.APIs() {
		if err := exposed.AddRoutes(ctx, api); err != nil {
			return nil, err
		}
	}
	files := files{filev1.NewFileServiceClient(mesh.SandboxBroker), limits.File}
	events := events{eventv1.NewEventServiceClient(mesh.EventFanout)}
	tickets := tickets{ticketv1.NewTicketServiceClient(mesh.Scheduler), gate}
	channels := channels{
		&channel.Server{Scheduler: mesh.Scheduler, Gate: gate, Limit: limits.Request(), KeepAlive: keepAliveInterval}, events, tickets, settings.CORS.Origins,
	}
	history := history{historyv1.NewHistoryServiceClient(mesh.Scheduler)}
	broker := mesh.SandboxBroker
	sandboxes := sandboxes{
		sandboxv1.NewProcessServiceClient(broker), sandboxv1.NewSandboxFileServiceClient(broker), sandboxv1.NewDesktopServiceClient(broker), limits.File,
	}
	if err := errors.Join(
		api.HandlePath(http.MethodGet, "/v1/files/{id}:download", files.download),
		api.HandlePath(http.MethodGet, "/v1/runs/{run_id}/stream", events.stream),
		api.HandlePath(http.MethodGet, "/v1/runs/{run_id}/channel", channels.open),
		api.HandlePath(http.MethodGet, "/v1/events/stream", events.streamAll),
		api.HandlePath(http.MethodGet, "/v1/runs/{run_id}:export", events.export),
		api.HandlePath(http.MethodGet, "/v1/runs/{run_id}/state/files:download", history.download),
		api.HandlePath(http.MethodPost, "/v1/sandboxes/{id}:exec", sandboxes.exec),
		api.HandlePath(http.MethodGet, "/v1/sandboxes/{id}/processes/{process_id}/stream", sandboxes.watch),
		api.HandlePath(http.MethodGet, "/v1/sandboxes/{id}/files", sandboxes.read),
		api.HandlePath(http.MethodGet, "/v1/sandboxes/{id}/desktop:screenshot", sandboxes.screenshot),
	); err != nil {
		return nil, err
	}

	guarded := http.NewServeMux()
	guarded.HandleFunc("POST /v1/files", files.upload)
	guarded.HandleFunc("PUT /v1/sandboxes/{id}/files", sandboxes.write)
	guarded.Handle("/", limitBody(limits, api))
	for _, exposed := range mesh.APIs() {
		for _, method := range exposed.SingleRequestMethods() {
			guarded.Handle("POST "+method, limitBody(limits, serveWeb(exposed.Owner)))
		}
	}

	// These are all the routes that need no token.
	open := http.NewServeMux()
	open.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { writeHealthy(w) })
	open.HandleFunc("GET /readyz", ready(mesh))
	open.Handle("GET /console/", console.Handler())
	open.Handle("GET /{$}", http.RedirectHandler("console/", http.StatusFound))
	webhooks := webhooks{triggerv1.NewWebhookServiceClient(mesh.Scheduler), keys.ServiceToken(), limits.RunInput}
	open.HandleFunc("POST /v1/webhooks/{tenant}/{workflow}", webhooks.deliver)
	open.HandleFunc("POST /v1/tickets:redeem", tickets.redeem)
	all := requireToken(gate, limits, routes{open: open, compatible: compatible(mesh, keys, limits), own: guarded})
	return allowOrigins(settings.CORS.Origins, channels.admit(takeStreamToken(all))), nil
}

// compatible returns the routes that the clients of OpenAI and Anthropic call.
func compatible(mesh *backend.Mesh, keys *auth.Keyring, limits *config.Limits) *http.ServeMux {
	relay := &modelhttp.Relay{
		Client: gatewayv1.NewCompatServiceClient(mesh.ModelGateway), ServiceToken: keys.ServiceToken(), Limit: limits.ModelRequest,
	}
	mux := http.NewServeMux()
	for _, route := range modelhttp.Routes() {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			relay.Serve(w, r, &gatewayv1.Caller{Tenant: auth.Caller(r.Context()).Tenant, Token: modelhttp.Token(r)})
		})
	}
	return mux
}

func ready(mesh *backend.Mesh) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		if names := mesh.Unhealthy(ctx); len(names) > 0 {
			writeError(w, status.Errorf(codes.Unavailable, "not ready: %s", strings.Join(names, ", ")))
			return
		}
		writeHealthy(w)
	}
}

func writeHealthy(w http.ResponseWriter) {
	writeJSON(w, http.StatusOK, []byte(`{"status":"ok"}`))
}
