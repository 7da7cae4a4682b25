// Command scenario drives sdk/scenario.yaml through the public Go libraries, and kills the server at
// its approval. `make test-sdk-go` builds it as a module of its own:
//
//	RUNMESH=bin/runmesh scenario sdk/scenario.yaml
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	"github.com/runmesh/runmesh/pkg/client"
)

const (
	tenant  = "acme"
	comment = "Go on."
)

type arguments struct {
	Number int64 `json:"number"`
}

type result struct {
	Number  int64  `json:"number"`
	Run     string `json:"run"`
	Tenant  string `json:"tenant"`
	Comment string `json:"comment,omitempty"`
}

func increment(_ context.Context, call client.ToolCall, in arguments) (result, error) {
	return result{Number: in.Number + 1, Run: call.RunID, Tenant: call.Tenant}, nil
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "scenario:", err)
		os.Exit(1)
	}
}

func run() error {
	if len(os.Args) != 2 || os.Getenv("RUNMESH") == "" {
		return errors.New("usage: RUNMESH=PROGRAM scenario WORKFLOW")
	}
	source, err := os.ReadFile(os.Args[1])
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()

	dev, err := newServer(os.Getenv("RUNMESH"))
	if err != nil {
		return err
	}
	defer dev.close()
	if err := dev.start(ctx); err != nil {
		return err
	}
	mesh, err := dialAsTenant(ctx, dev)
	if err != nil {
		return err
	}
	defer mesh.Close()

	working, drain := context.WithCancel(ctx)
	worked := make(chan error, 1)
	go func() {
		// A worker that is refused would leave the run waiting.
		defer drain()
		quiet := client.WorkerOptions{Log: slog.New(slog.DiscardHandler)}
		worked <- mesh.Work(working, "scenario", quiet, client.Handle("increment", increment))
	}()
	err = drive(working, mesh, string(source), dev.kill, func() error { return dev.start(ctx) })
	drain()
	return errors.Join(err, <-worked)
}

// dialAsTenant leaves the default tenant, whose name a worker could give without being told.
func dialAsTenant(ctx context.Context, dev *server) (*client.Client, error) {
	operator, err := client.Dial(dev.address, dev.token)
	if err != nil {
		return nil, err
	}
	defer operator.Close()
	key, err := operator.CreateKey(ctx, "scenario", keyv1.Role_ROLE_DEVELOPER, client.KeyOptions{Tenant: tenant})
	if err != nil {
		return nil, fmt.Errorf("make a key: %w", err)
	}
	return client.Dial(dev.address, key.GetToken())
}

// drive starts the run, and follows it to its end with one watch.
func drive(ctx context.Context, mesh *client.Client, source string, kill func(), restart func() error) error {
	definition, err := mesh.Register(ctx, source)
	if err != nil {
		return fmt.Errorf("register: %w", err)
	}
	started, err := mesh.Start(ctx, client.Ref(definition), client.StartOptions{Input: arguments{Number: 9223372036854775805}})
	if err != nil {
		return fmt.Errorf("start: %w", err)
	}
	run := mesh.Run(started.GetId())
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	var (
		listeners client.Listeners
		seen      client.MemoryRecorder
		approval  *eventv1.ApprovalRequested
	)
	client.Once(&listeners, "approval.requested", func(_ context.Context, _ *eventv1.Event, asked *eventv1.ApprovalRequested) error {
		approval = asked
		kill()
		return nil
	})
	// The run gets past its approval only if the watch loses the server, and then has it back.
	restart = sync.OnceValue(restart)
	approve := sync.OnceValue(func() error { return run.Approve(ctx, approval, client.DecisionOptions{Comment: comment}) })
	options := client.WatchOptions{Recorders: []client.Recorder{&seen}, OnConnection: func(lost error) {
		next := approve
		if lost != nil {
			next = restart
		}
		if err := next(); err != nil {
			abort(err)
		}
	}}
	if err := run.Listen(ctx, &listeners, options); err != nil {
		return fmt.Errorf("watch: %w", cmp.Or(context.Cause(ctx), err))
	}
	return check(ctx, run, seen.Events())
}

func check(ctx context.Context, run client.RunHandle, events []*eventv1.Event) error {
	var output result
	ended, err := run.Result(ctx, &output)
	if err != nil {
		return err
	}
	if want := (result{Number: math.MaxInt64, Run: run.ID, Tenant: tenant, Comment: comment}); output != want {
		return fmt.Errorf("the output is %+v, and should be %+v", output, want)
	}
	for i, event := range events {
		if event.GetSeq() != int64(i+1) {
			return fmt.Errorf("event %d of the watch has the seq %d", i+1, event.GetSeq())
		}
	}
	if int64(len(events)) != ended.GetLastSeq() {
		return fmt.Errorf("the watch gave %d events, and the run has %d", len(events), ended.GetLastSeq())
	}
	fmt.Printf("ok: Go: %d events, each once across a restart, and the output %s\n", len(events), ended.GetOutput().GetText())
	return nil
}
