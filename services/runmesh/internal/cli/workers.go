package cli

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

func queuesCommand(c console) *cobra.Command {
	l := queueListing("no queue has a waiting call or a worker", queueRows, "QUEUE", "WAITING", "OLDEST", "RUNNING", "WORKERS")
	return noun("queues", "List the queues of workers' calls", l.command(c, "List the queues that have a waiting call or a worker"))
}

func workersCommand(c console) *cobra.Command {
	l := queueListing("no workers", workerRows, "QUEUE", "NAME", "STATE", "RUNNING", "HEARD", "ID")
	return noun("workers", "List the workers that serve tools", l.command(c, "List the workers of each queue"))
}

func queueListing(empty string, rows func(*workerv1.Queue) [][]string, header ...string) *listing[*workerv1.Queue] {
	return &listing[*workerv1.Queue]{
		empty: empty, header: header, rows: rows,
		fetch: func(ctx context.Context, s server) iter.Seq2[*workerv1.Queue, error] { return s.Queues(ctx) },
		reply: func(all []*workerv1.Queue) proto.Message { return &workerv1.ListQueuesResponse{Queues: all} },
	}
}

func queueRows(queue *workerv1.Queue) [][]string {
	oldest := cell("")
	if queue.GetOldestAge() != nil {
		oldest = terminal.Duration(queue.GetOldestAge().AsDuration())
	}
	return [][]string{{cell(queue.GetName()), fmt.Sprint(queue.GetWaiting()), oldest, fmt.Sprint(queue.GetRunning()), fmt.Sprint(len(queue.GetWorkers()))}}
}

func workerRows(queue *workerv1.Queue) (rows [][]string) {
	for _, worker := range queue.GetWorkers() {
		state := terminal.Good.Render("connected")
		if !worker.GetConnected() {
			state = terminal.Bad.Render("lost")
		} else if worker.GetDraining() {
			state = terminal.Warn.Render("draining")
		}
		rows = append(rows, []string{
			cell(queue.GetName()), cell(worker.GetName()), state, fmt.Sprintf("%d/%d", worker.GetRunning(), worker.GetCapacity()),
			terminal.Duration(time.Since(worker.GetHeartbeatTime().AsTime())) + " ago", cell(worker.GetId()),
		})
	}
	return rows
}
