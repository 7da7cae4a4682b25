// Package natsd embeds a NATS server that syncs each write before it acknowledges it.
package natsd

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/runmesh/runmesh/services/internal/auth"
)

// meshUser is the NATS user of the services.
const meshUser = "runmesh"

// Server is a running NATS server.
type Server struct {
	nats   *server.Server
	keys   *auth.Keyring
	door   *door
	dir    string
	secure bool
	// broken ends, with the cause, once the server can store no more.
	broken context.Context
	fail   context.CancelCauseFunc
}

// Start serves on address, where port 0 picks a free one, and stores in dir. It is plain text when
// secure is nil.
func Start(address, dir string, keys *auth.Keyring, secure *tls.Config, log *slog.Logger) (*Server, error) {
	listen, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("the NATS address: %w", err)
	}
	door := newDoor(keys)
	options := &server.Options{
		Port:      listen.Port,
		TLSConfig: secure,
		NoSigs:    true,
		JetStream: true,
		StoreDir:  dir,
		// The default is a share of the space that is free at start, which would refuse stored
		// data on a disk that has since filled. CheckRoom guards the disk instead.
		JetStreamMaxStore:          math.MaxInt64 / 2,
		JetStreamMaxMemory:         -1,
		SyncAlways:                 true,
		CustomClientAuthentication: door,
	}
	if listen.IP != nil {
		options.Host = listen.IP.String()
	}
	if listen.Port == 0 {
		options.Port = server.RANDOM_PORT
	}
	embedded, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("starting NATS: %w", err)
	}
	s := &Server{nats: embedded, keys: keys, door: door, dir: dir, secure: secure != nil}
	s.broken, s.fail = context.WithCancelCause(context.Background())
	embedded.SetLogger(logger{log, s}, false, false)
	embedded.Start()
	if s.broken.Err() == nil && !embedded.ReadyForConnections(10*time.Second) {
		s.fail(errors.New("NATS did not start"))
	}
	if err = context.Cause(s.broken); err == nil {
		err = door.open(embedded, s.Credentials())
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// URL is where clients connect.
func (s *Server) URL() string {
	address, _ := s.nats.Addr().(*net.TCPAddr)
	host := address.IP
	if host.IsUnspecified() {
		host = net.IPv4(127, 0, 0, 1)
	}
	scheme := "nats://"
	if s.secure {
		scheme = "tls://"
	}
	return scheme + net.JoinHostPort(host.String(), strconv.Itoa(address.Port))
}

// InProcess has a client connect in memory, whatever its URL.
func (s *Server) InProcess() nats.Option {
	return nats.InProcessServer(s.nats)
}

// Credentials lets a service connect.
func (s *Server) Credentials() nats.Option {
	return Credentials(s.keys)
}

// Credentials lets whoever has a mesh's secret connect to its server.
func Credentials(keys *auth.Keyring) nats.Option {
	return nats.UserInfo(meshUser, keys.NATSPassword(meshUser))
}

// Failed is closed once the server can store no more. Only a restart mends that.
func (s *Server) Failed() <-chan struct{} {
	return s.broken.Done()
}

// Blame returns why the server failed, if it has, in place of the error that this led to.
func (s *Server) Blame(consequence error) error {
	return cmp.Or(context.Cause(s.broken), consequence)
}

// Close stops the server and waits for it.
func (s *Server) Close() {
	s.door.close()
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}
