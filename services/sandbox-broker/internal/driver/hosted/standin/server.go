// Package standin plays E2B and Vercel on loopback, with a native sandbox for each of their virtual
// machines. It has the calls that our drivers make. It records network policies and deadlines, and
// enforces neither.
package standin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
)

// The one account that a stand-in knows.
const (
	Key     = "e2b_0123456789abcdef0123456789abcdef01234567"
	Team    = "team_standin"
	Project = "prj_standin"
)

// pageSize is small so that every listing of a few has pages.
const pageSize = 2

type object = map[string]any

// Server is a vendor.
type Server struct {
	URL string
	// Image is a script that each new machine runs first.
	Image  string
	t      testing.TB
	native driver.Driver
	mux    *http.ServeMux
	// describe gives a refusal the vendor's form.
	describe func(*http.Request, *refusal) object

	// mu is held by each handler, until it returns a reply or a stream.
	mu        sync.Mutex
	machines  []*Machine
	snapshots []*snapshot
	unused    map[string]bool
	faults    map[string][]Fault
	careless  bool
	streams   atomic.Int32
}

// Fault is how a call fails. Its message quotes the whole request, as a careless vendor's might.
type Fault struct {
	Status     int
	RetryAfter int
	// Late lets the call take effect first.
	Late bool
}

// handler returns a value to send as JSON, nil for no content, a *refusal or a stream.
type handler func(w http.ResponseWriter, r *http.Request) any

// stream finishes a reply without the server's lock.
type stream func() any

// created is a reply with the status 201.
type created struct{ body any }

type refusal struct {
	status        int
	code, message string
}

func invalid(format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

func missing(what string) *refusal {
	return &refusal{http.StatusNotFound, "not_found", what + " not found"}
}

func newServer(t testing.TB, describe func(*http.Request, *refusal) object) *Server {
	drivertest.NeedNative(t)
	s := &Server{
		t: t, native: native.New(t.TempDir(), slog.Default()), mux: http.NewServeMux(), describe: describe,
		unused: map[string]bool{}, faults: map[string][]Fault{},
	}
	listener := httptest.NewServer(s.mux)
	s.URL = listener.URL
	t.Cleanup(func() {
		s.mu.Lock()
		for len(s.machines) > 0 {
			s.delete(s.machines[0])
		}
		s.mu.Unlock()
		listener.Close()
	})
	return s
}

// Shared returns the URL of a server that this test and the processes it starts again all use.
func Shared(t testing.TB, start func(testing.TB) *Server) string {
	const variable = "STANDIN_URL"
	if os.Getenv(variable) == "" {
		t.Setenv(variable, start(t).URL)
	}
	return os.Getenv(variable)
}

// Fail makes the next calls of a route fail, one for each fault.
func (s *Server) Fail(route string, faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults[route] = faults
}

// Faults counts those of a route that no call has met yet.
func (s *Server) Faults(route string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.faults[route])
}

// IgnoreFilters makes listings have every sandbox, whatever tags they ask for.
func (s *Server) IgnoreFilters(ignore bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.careless = ignore
}

// Streams counts the calls that wait for a process.
func (s *Server) Streams() int {
	return int(s.streams.Load())
}

// Unused returns the routes that have not yet been called with success.
func (s *Server) Unused() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.unused))
}

func (s *Server) handle(route string, handle handler) {
	s.unused[route] = true
	s.mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
		reply := s.answer(w, r, handle)
		if rest, ok := reply.(stream); ok {
			s.streams.Add(1)
			defer s.streams.Add(-1)
			reply = rest()
		}
		status := http.StatusOK
		switch value := reply.(type) {
		case streamed:
			return
		case nil:
			w.WriteHeader(http.StatusNoContent)
			return
		case created:
			status, reply = http.StatusCreated, value.body
		case *refusal:
			status, reply = value.status, s.describe(r, value)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(reply)
	})
}

// streamed is the reply of a stream that has written its own.
type streamed struct{}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, handle handler) any {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.mu.Lock()
	defer s.mu.Unlock()
	if faults := s.faults[r.Pattern]; len(faults) > 0 {
		s.faults[r.Pattern] = faults[1:]
		if faults[0].Late {
			handle(w, r)
		}
		w.Header().Set("Retry-After", strconv.Itoa(faults[0].RetryAfter))
		return &refusal{faults[0].Status, "fault", fmt.Sprint(r.Header["X-Api-Key"], r.Header["Authorization"], string(body))}
	}
	reply := handle(w, r)
	if _, refused := reply.(*refusal); !refused {
		delete(s.unused, r.Pattern)
	}
	return reply
}

// decode refuses a field that the vendor does not have, or that has another type.
func decode(body io.Reader, into any) error {
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// page returns the items from a token on, and the next token.
func page(all []object, token, limit string, most int) ([]object, string, *refusal) {
	from, err := strconv.Atoi(cmp.Or(token, "0"))
	size, badSize := strconv.Atoi(cmp.Or(limit, "20"))
	if err != nil || badSize != nil || from < 0 || size < 1 || size > most {
		return nil, "", invalid("invalid pagination")
	}
	rest := append([]object{}, all[min(from, len(all)):]...)
	if size = min(size, pageSize); len(rest) > size {
		return rest[:size], strconv.Itoa(from + size), nil
	}
	return rest, "", nil
}
