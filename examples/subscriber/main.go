// Command subscriber prints a line for each event of a mesh. Stop it and start it again, and it
// goes on where it was.
//
//	runmesh keys nats example > creds.json
//	go run ./examples/subscriber creds.json
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/pkg/subscriber"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: subscriber CREDENTIALS_FILE")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "subscriber:", err)
		os.Exit(1)
	}
}

func run(path string) error {
	credentials, err := subscriber.ReadCredentials(path)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return subscriber.Run(ctx, credentials, subscriber.Options{}, func(_ context.Context, event *eventv1.Event) error {
		_, err := fmt.Println(event.GetWorkflow(), event.GetRunId(), event.GetSeq(), event.GetType(), event.GetStep())
		return err
	})
}
