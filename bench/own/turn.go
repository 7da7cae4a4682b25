//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/runmesh/runmesh/bench/internal/rig"
	"github.com/runmesh/runmesh/pkg/client"
)

// hops counts a turn's round trips over TCP: to the provider and to the worker. In one process the others are in memory.
const hops = 2

const turnsWorkflow = `name: turns-%[1]d
agents: {a: {model: standin/caller, tools: [noop], max_turns: %[1]d}}
steps: [{id: ask, agent: a, prompt: Go.}]
output: ${{ steps.ask.tool_calls.filter(c, c.outcome == "succeeded").size() }}
` + rig.NoopTool

// measureTurn takes the difference between a long run and a short one, so that a run's own cost drops out.
func measureTurn(ctx context.Context, mesh *rig.Mesh, targets *rig.Targets) error {
	const few, many, rounds = 2, 22, 5
	_, first := mesh.API.Register(ctx, fmt.Sprintf(turnsWorkflow, few))
	_, second := mesh.API.Register(ctx, fmt.Sprintf(turnsWorkflow, many))
	if err := errors.Join(first, second, mesh.StartWorker(ctx)); err != nil {
		return err
	}
	timeRuns := func(turns int) (float64, error) {
		return rig.Time(20, func() error {
			var calls int
			if _, err := mesh.API.StartAndWait(ctx, fmt.Sprint("turns-", turns), client.StartOptions{}, &calls); err != nil || calls == turns {
				return err
			}
			return fmt.Errorf("%d turns made %d calls", turns, calls)
		})
	}
	var turns, syncs, trips []float64
	for range rounds {
		var failures [4]error
		var short, long, sync, trip float64
		short, failures[0] = timeRuns(few)
		long, failures[1] = timeRuns(many)
		sync, failures[2] = rig.SyncTime()
		trip, failures[3] = roundTrip(ctx)
		if err := errors.Join(failures[:]...); err != nil {
			return err
		}
		turns, syncs, trips = append(turns, (long-short)/(many-few)), append(syncs, sync), append(trips, trip)
	}
	turn, sync, trip := rig.Median(turns), rig.Median(syncs), rig.Median(trips)
	fmt.Printf("An agent's turn takes %.2f ms, a bare sync %.3f ms and a bare round trip %.3f ms.\n", turn, sync, trip)
	targets.AtMost("A turn, times its two syncs and two round trips", turn/(2*sync+hops*trip), 2)
	return nil
}

const echoHelper = "echo"

func serveEcho(_ context.Context, args []string) error {
	listener, err := net.Listen("tcp", args[0])
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			_, _ = io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
			_ = conn.Close()
		}
	}
	return err
}

// roundTrip returns the milliseconds of 400 bytes to another process and back, over TCP.
func roundTrip(ctx context.Context) (float64, error) {
	address := rig.FreeAddress()
	echo, err := rig.StartHelper(ctx, echoHelper, rig.Listens(address), address)
	if err != nil {
		return 0, err
	}
	defer echo.Remove()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	message := make([]byte, 400)
	return rig.Time(2000, func() error {
		_, err := conn.Write(message)
		if err == nil {
			_, err = io.ReadFull(conn, message)
		}
		return err
	})
}
