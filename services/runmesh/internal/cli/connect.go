package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// need is what a command asks of a mesh.
type need struct {
	// advance is set to move a run forward, which only the right config may do.
	advance bool
	// resume is that run's id, unless the command starts it.
	resume string
	// once is set for work that must not be tried again.
	once bool
}

// answers is the need of a command that only reads or registers, and so may be tried again.
var answers = need{}

// acts is the need of a command that changes something, and moves no run.
var acts = need{once: true}

// server is the mesh that a command uses.
type server struct {
	*client.Client
	target
	// lifetime ends when a mesh in this process does.
	lifetime context.Context
	// dataDir is set for an embedded mesh, which is another command's if it is borrowed.
	dataDir  string
	borrowed bool
}

// own is whether the mesh ends with this command.
func (s server) own() bool { return s.dataDir != "" && !s.borrowed }

// advances reports whether the mesh moves a run forward. An embedded one moves only its command's.
func (s server) advances(runID string) bool {
	if s.dataDir == "" {
		return true
	}
	run, _ := findUnfinished(s.dataDir, func(u unfinished) bool { return u.Run == runID })
	return s.borrowed && run != nil && run.Mesh == s.address
}

// forget drops the record of a run that has ended.
func (s server) forget(runID string) {
	if s.dataDir != "" {
		unfinished{Run: runID}.forget(s.dataDir)
	}
}

type work func(context.Context, server) error

// withMesh does work against the server at RUNMESH_ADDR, else the mesh that is running on the data
// folder, else an embedded one.
func (c console) withMesh(ctx context.Context, p *place, need need, do work) error {
	if address := os.Getenv("RUNMESH_ADDR"); address != "" {
		at, err := targetAt(address, p)
		if err != nil {
			return err
		}
		c.announce(p, need, "the server at "+address+" (RUNMESH_ADDR)", "")
		return call(ctx, server{target: at}, do)
	}
	dataDir, err := p.dataDir()
	if err != nil {
		return err
	}
	const pollInterval = 100 * time.Millisecond
	sayWaiting := sync.OnceFunc(func() {
		c.note(fmt.Sprintf("waiting for another runmesh command to finish with %s; with `runmesh dev` running, commands share it", dataDir))
	})
	for {
		if err := c.tryFolder(ctx, p, dataDir, need, do); !errors.Is(err, mesh.ErrInUse) {
			return err
		}
		sayWaiting()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

// tryFolder fails with [mesh.ErrInUse] when another command stands in the way for now.
func (c console) tryFolder(ctx context.Context, p *place, dataDir string, need need, do work) error {
	running, found := mesh.Find(dataDir)
	switch {
	case !found:
		return c.embed(ctx, p, dataDir, need, do)
	case !running.Embedded:
		c.announce(p, need, "`runmesh dev` at "+running.Address(), running.ConfigFile)
		return call(ctx, server{target: targetOf(running)}, do)
	case need.advance, need.once:
		return mesh.ErrInUse
	}
	// Another command's mesh may end at any moment.
	err := call(ctx, server{target: targetOf(running), dataDir: dataDir, borrowed: true}, do)
	if status.Code(err) == codes.Unavailable {
		return mesh.ErrInUse
	}
	return err
}

// announce keeps a look-up quiet, unless its --config would otherwise be ignored in silence.
// The server's config file is empty if it has none, or that is not known.
func (c console) announce(p *place, need need, server, serverConfig string) {
	if !need.advance && p.configFlag == "" {
		return
	}
	if path := p.configFile(); path != "" && absolute(path) != serverConfig {
		server += fmt.Sprintf(", which has its own config: %s is not used", path)
	}
	c.note("using " + server)
}

func (c console) embed(ctx context.Context, p *place, dataDir string, need need, do work) error {
	if need.resume != "" {
		if err := p.recall(dataDir, need.resume); err != nil {
			return err
		}
	}
	config, err := p.loadConfig()
	if err != nil {
		return err
	}
	// A person is waiting, and a call that is cut off is made again when its run goes on.
	config.DrainTimeout = min(config.DrainTimeout, units.Duration(200*time.Millisecond))
	const freePort = "127.0.0.1:0"
	ready := make(chan mesh.Endpoints, 1)
	dev := mesh.Dev{
		DataDir: dataDir, HTTP: freePort, GRPC: freePort, NATS: freePort, Config: config,
		Log: slog.New(slog.DiscardHandler), Embedded: true, Resume: need.resume,
		Ready: func(endpoints mesh.Endpoints) { ready <- endpoints },
	}

	// The mesh outlives an interrupt until the work has returned, and the work ends if the mesh does.
	meshCtx, stopMesh := context.WithCancel(context.WithoutCancel(ctx))
	workCtx, stopWork := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() {
		stopped <- dev.Run(meshCtx)
		stopWork()
		stopMesh()
	}()
	select {
	case endpoints := <-ready:
		if need.advance {
			c.note(fmt.Sprintf("config: %s · data: %s", p.describeConfig(), dataDir))
		}
		err = call(workCtx, server{target: targetOf(endpoints), lifetime: meshCtx, dataDir: dataDir}, do)
	case <-workCtx.Done():
		err = ctx.Err()
	}
	stopMesh()
	if failure := <-stopped; failure != nil && !errors.Is(failure, context.Canceled) {
		return failure
	}
	return err
}

func call(ctx context.Context, s server, do work) error {
	connection, err := s.dial()
	if err != nil {
		return err
	}
	defer connection.Close()

	s.Client, s.lifetime = connection, cmp.Or(s.lifetime, context.WithoutCancel(ctx))
	err = do(ctx, s)
	switch refusal := status.Convert(err); {
	case refusal.Code() == codes.Unauthenticated:
		return status.Errorf(refusal.Code(), "the server at %s refused the token; check RUNMESH_TOKEN", s.address)
	case refusal.Code() == codes.Unavailable && !s.own():
		return status.Errorf(refusal.Code(), "the server at %s is not available: %s\nCheck that it is running, and that this is its gRPC port.", s.address, refusal.Message())
	default:
		return err
	}
}
