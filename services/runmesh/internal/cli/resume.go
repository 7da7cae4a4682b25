package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// recall makes a run's own config the one that an embedded mesh loads, unless --config names another.
func (p *place) recall(dataDir, runID string) (err error) {
	p.resumed, err = findUnfinished(dataDir, func(u unfinished) bool { return u.Run == runID })
	if p.resumed == nil || p.resumed.Config == "" || p.configFlag != "" {
		return err
	}
	if _, err := os.Stat(p.resumed.Config); errors.Is(err, fs.ErrNotExist) {
		return exitf(exitNotFound, "%s, which is gone; put it back, or name another with --config", p.resumed)
	}
	return nil
}

// checkRepeat keeps a repeated idempotency key from taking its run up under another config.
func (p *place) checkRepeat(s server, workflow, key string) error {
	if !s.own() || key == "" || p.configFlag != "" {
		return nil
	}
	first, err := findUnfinished(s.dataDir, func(u unfinished) bool { return u.Workflow == workflow && u.Key == key })
	if first == nil || first.uses(p.configFile()) {
		return err
	}
	return usagef("this key's %s. To go on:\n  %s", first, p.watchLine(first.Run))
}

// checkTakeover refuses a server that would take up runs under another config than their own.
func (p *place) checkTakeover(runs []unfinished) error {
	var refusals faults
	for _, run := range runs {
		if run.uses(p.configFile()) {
			continue
		}
		same := "in a folder with no " + config.DefaultFile + ", and with no --config"
		if run.Config != "" {
			same = "with that config:\n  " + p.commandLine("dev", "--config", run.Config)
		}
		refusals = append(refusals, usagef("%s; under another it could fail for good.\nFinish it first:\n  %s\nOr start the server %s",
			run, p.watchLine(run.Run), same))
	}
	return refusals.orNil()
}

// remember does not stop a run that has begun, but says what the user must do in its place.
func (c console) remember(s server, p *place, run unfinished) {
	if !s.own() {
		return
	}
	run.Mesh = s.address
	if err := run.remember(s.dataDir, p.configFile()); err != nil {
		c.note(fmt.Sprintf("the run's config could not be recorded (%v); to take the run up later, give --config", err))
	}
}

// forgetWhenEnded waits on a server for the runs that it took up, until ctx ends.
func forgetWhenEnded(ctx context.Context, at mesh.Endpoints, dataDir string, runs []unfinished) {
	_ = call(ctx, server{target: targetOf(at)}, func(ctx context.Context, s server) error {
		var waits sync.WaitGroup
		for _, run := range runs {
			waits.Go(func() {
				if _, err := s.Wait(ctx, run.Run); err == nil {
					run.forget(dataDir)
				}
			})
		}
		waits.Wait()
		return nil
	})
}
