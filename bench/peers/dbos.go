//go:build linux

package main

import (
	"context"
	"log/slog"
	"net"
	"syscall"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"

	"github.com/runmesh/runmesh/bench/internal/rig"
)

const postgresScript = `"$0/initdb" --no-sync --auth trust --username bench data && exec "$0/postgres" -D data -h "$1" -p "$2" -k ""`

// startDBOS runs its steps in this process, since it has no other way. PostgreSQL has its defaults.
func startDBOS(ctx context.Context) (system, error) {
	address := rig.FreeAddress()
	host, port, _ := net.SplitHostPort(address)
	url := "postgres://bench@" + address + "/postgres?sslmode=disable"
	postgres := &rig.Process{Args: []string{"sh", "-c", postgresScript, *postgresDir, host, port}, Unprivileged: true, Ready: func() bool {
		conn, err := pgx.Connect(ctx, url)
		return err == nil && conn.Close(ctx) == nil
	}}
	if err := postgres.Start(ctx); err != nil {
		return system{}, err
	}
	app, err := dbos.NewContext(ctx, dbos.Config{AppName: "bench", DatabaseURL: url, Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		dbos.RegisterWorkflow(app, dbosSteps)
		err = dbos.Launch(app)
	}
	if err != nil {
		postgres.Remove()
		return system{}, err
	}
	return system{
		run: func(_ context.Context, steps int) error {
			handle, err := dbos.RunWorkflow(app, dbosSteps, steps)
			if err == nil {
				_, err = handle.GetResult()
			}
			return err
		},
		stop: func() {
			_ = dbos.Shutdown(app, 5*time.Second)
			postgres.Stop(syscall.SIGQUIT)
			postgres.Remove()
		},
	}, nil
}

func dbosSteps(ctx dbos.Context, count int) (int, error) {
	for range count {
		if _, err := dbos.RunAsStep(ctx, func(context.Context) (int, error) { return 0, nil }); err != nil {
			return 0, err
		}
	}
	return count, nil
}
