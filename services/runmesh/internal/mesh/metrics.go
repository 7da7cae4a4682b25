package mesh

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/certs"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/metrics"
)

// metricsVariable gives one process its own address, since several on a machine may share a config.
const metricsVariable = "RUNMESH_METRICS_ADDR"

// serveMetrics opens the process's /metrics, if it is to have one. If not, the registry is nil. A scrape
// that is under way at the stop gets its answer.
func serveMetrics(ctx context.Context, settings *config.Config, authority *certs.Authority, exposed exposure) (registry *metrics.Registry, stop func(), err error) {
	address, tokenEnv := cmp.Or(os.Getenv(metricsVariable), settings.Telemetry.Metrics.Address), settings.Telemetry.Metrics.TokenEnv
	if address == "" {
		return nil, func() {}, nil
	}
	token := strings.TrimSpace(os.Getenv(tokenEnv))
	if tokenEnv != "" && token == "" {
		return nil, nil, fmt.Errorf("telemetry.metrics.token_env names %s, which is not set; set it to the token that scrapers send", tokenEnv)
	}
	var secure *tls.Config
	if host, _, err := net.SplitHostPort(address); err == nil && !isLoopback(host) {
		files, err := certs.Load(settings, exposed.log)
		if err != nil {
			return nil, nil, err
		}
		if err := exposed.checkMetrics(address, files != nil, token != ""); err != nil {
			return nil, nil, err
		}
		secure = authority.Issue("metrics").Public(files)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, nil, fmt.Errorf("serving metrics: %w; choose another address with telemetry.metrics.address, or for this process alone with %s", err, metricsVariable)
	}
	exposed.log.InfoContext(ctx, "listening for Prometheus", "metrics", listener.Addr().String(), "tls", secure != nil)
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}

	registry = metrics.New()
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", withToken(token, registry.Handler(exposed.log)))
	server := &http.Server{
		Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(exposed.log.Handler(), slog.LevelDebug),
	}
	go func() { _ = server.Serve(listener) }()
	return registry, func() {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = server.Shutdown(closing)
		_ = server.Close()
	}, nil
}

// withToken asks for a bearer token, unless that is empty.
func withToken(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if token != "" && (!strings.EqualFold(scheme, "Bearer") || !auth.Equal(given, token)) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send the token of telemetry.metrics.token_env as Authorization: Bearer TOKEN", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
