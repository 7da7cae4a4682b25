// Command go-worker serves the tool `count_words` from the queue `text`. With `runmesh dev` running
// and RUNMESH_TOKEN set to its token:
//
//	go run ./examples/go-worker &
//	runmesh run examples/go-worker/workflow.yaml --input '{"texts": ["to be or not to be", "so be it"]}'
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/runmesh/runmesh/pkg/client"
)

type document struct {
	Text string `json:"text"`
}

type count struct {
	Words    int `json:"words"`
	Distinct int `json:"distinct"`
}

func countWords(ctx context.Context, call client.ToolCall, in document) (count, error) {
	slog.InfoContext(ctx, "counting", "run", call.RunID, "step", call.Step, "attempt", call.Attempt)
	words := strings.Fields(strings.ToLower(in.Text))
	if len(words) == 0 {
		return count{}, errors.New("the text has no words")
	}
	distinct := map[string]bool{}
	for _, word := range words {
		distinct[word] = true
	}
	return count{Words: len(words), Distinct: len(distinct)}, nil
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "go-worker:", err)
		os.Exit(1)
	}
}

func run() error {
	mesh, err := client.Dial(cmp.Or(os.Getenv("RUNMESH_ADDR"), "127.0.0.1:7771"), os.Getenv("RUNMESH_TOKEN"))
	if err != nil {
		return err
	}
	defer mesh.Close()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return mesh.Work(ctx, "text", client.WorkerOptions{Capacity: 4}, client.Handle("count_words", countWords))
}
