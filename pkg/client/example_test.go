package client_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/runmesh/runmesh/pkg/client"
)

func Example() {
	ctx := context.Background()
	mesh, err := client.Dial(os.Getenv("RUNMESH_ADDR"), os.Getenv("RUNMESH_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	defer mesh.Close()

	run, err := mesh.Start(ctx, "triage", client.StartOptions{
		Input:          map[string]any{"ticket": 4711},
		IdempotencyKey: "ticket-4711",
	})
	if err != nil {
		log.Print(err)
		return
	}
	for event, err := range mesh.Watch(ctx, run.GetId(), client.WatchOptions{}) {
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Print(event.GetDeltaText().GetText())
		if completed := event.GetRunCompleted(); completed != nil {
			fmt.Println(completed.GetOutput().GetText())
		}
	}
}
