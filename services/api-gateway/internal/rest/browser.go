package rest

import (
	"net/http"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/auth"
)

// allowOrigins lets the pages of some other sites read replies. A preflight has no token, so it is
// answered here, the same for every route.
func allowOrigins(origins []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin, header := r.Header.Get("Origin"), w.Header()
		allowed := slices.Contains(origins, origin)
		if len(origins) > 0 {
			header.Add("Vary", "Origin")
		}
		if allowed {
			header.Set("Access-Control-Allow-Origin", origin)
			header.Set("Access-Control-Expose-Headers", "Retry-After, Content-Disposition")
		}
		switch {
		case r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "":
			next.ServeHTTP(w, r)
		case allowed:
			header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, DELETE")
			header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
			header.Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
		default:
			refuse(w, r, refuseOrigin(origin))
		}
	})
}

func refuseOrigin(origin string) error {
	return status.Errorf(codes.PermissionDenied, "pages of %.200q may not call this server; add that to cors.origins in its config", origin)
}

// takeStreamToken lets a run's stream or channel have its token in the query, since a browser cannot give
// them a header. Proxies log URLs, so only a run token may come that way.
func takeStreamToken(next http.Handler) http.Handler {
	streams := http.NewServeMux()
	streams.Handle("GET /v1/runs/{id}/stream", next)
	streams.Handle(channelRoute, next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Has("token") && serves(streams, r) {
			token := query.Get("token")
			if !auth.IsRunToken(token) {
				refuse(w, r, status.Error(codes.Unauthenticated, "only a run token may be in a URL; make one with POST /v1/runs/{id}/tokens"))
				return
			}
			r = withBearer(r, "token", token)
		}
		next.ServeHTTP(w, r)
	})
}

// withBearer returns a request that has a token in place of a parameter.
func withBearer(r *http.Request, parameter, token string) *http.Request {
	query := r.URL.Query()
	query.Del(parameter)
	r = r.Clone(r.Context())
	r.URL.RawQuery = query.Encode()
	r.Header.Set("Authorization", "Bearer "+token)
	return r
}
