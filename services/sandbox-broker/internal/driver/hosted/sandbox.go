package hosted

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Our folders are in the one place that every image lets anyone write and no boot empties.
const (
	temp        = "/var/tmp"
	attachments = temp + "/runmesh/files"
	// scratch holds scripts, output folders and files on their way in. It is emptied at each start.
	scratch = temp + "/runmesh/exec"
)

// prepareScript prints the image's own PATH and HOME.
const prepareScript = `for program in cat chmod dd env find grep ln mkdir mkfifo mv rm setsid stat sync; do
	command -v $program >/dev/null || { echo "its image has no $program; name one with coreutils, findutils, grep and util-linux, or busybox" >&2; exit 1; }
done
rm -rf ` + scratch + ` 2>/dev/null
mkdir -p ` + driver.Workspace + ` ` + attachments + ` ` + scratch + ` || exit
[ -e ` + driver.Attachments + ` ] || { mkdir -p /mnt && ln -s ` + attachments + ` ` + driver.Attachments + `; } 2>/dev/null
printf '%s\n%s' "$PATH" "${HOME:-/root}"`

const syncScript = `sync -f ` + driver.Workspace + ` 2>/dev/null || sync`

type sandbox struct {
	provider Provider
	machine  Machine
	log      *slog.Logger
	places   driver.Places
	// life ends, with a cause that is driver.ErrStopped, when no call may reach the machine any more.
	life     context.Context
	end      context.CancelCauseFunc
	renewing sync.WaitGroup
	// stopping keeps a snapshot and a stop apart, and guards halted.
	stopping sync.Mutex
	halted   bool
}

// open readies a machine that has just started, or stops it.
func (d *Driver) open(ctx context.Context, id driver.ID, machine Machine) (driver.Sandbox, error) {
	s := &sandbox{machine: machine, provider: d.provider, log: d.log.With("tenant", id.Tenant, "sandbox", id.Name)}
	s.life, s.end = context.WithCancelCause(context.Background())
	if d.lease > 0 {
		s.renewing.Go(func() { s.renew(d.lease) })
	}
	var said strings.Builder
	if err := s.try(ctx, call{script: prepareScript, stdout: &bounded{&said, LargestReply}}); err != nil {
		s.Stop()
		return nil, fmt.Errorf("the sandbox cannot be set up: %w", err)
	}
	s.places = driver.Places{Temp: temp, Attachments: attachments}
	s.places.Path, s.places.Home, _ = strings.Cut(said.String(), "\n")
	return s, nil
}

// renew leaves room for two failures in a lease, and takes the machine for dead once that is over.
func (s *sandbox) renew(lease time.Duration) {
	for renewed := time.Now(); Wait(s.life, lease/4) == nil; {
		asked := time.Now()
		ctx, cancel := context.WithTimeout(s.life, max(lease/4, time.Second))
		err := s.machine.Renew(ctx)
		cancel()
		switch {
		case err == nil || s.Stopped():
			renewed = asked
		case Is(err, http.StatusNotFound, http.StatusGone) || time.Since(renewed) > lease:
			_ = s.lose(err)
		default:
			s.log.Warn("a sandbox's lease could not be renewed", "error", err)
		}
	}
}

// lose gives up a machine whose state is unknown. The next Connect stops it, if it still runs.
func (s *sandbox) lose(cause error) error {
	if !s.Stopped() {
		s.log.Warn("a sandbox was lost", "error", cause)
	}
	s.end(fmt.Errorf("%w: %w", driver.ErrStopped, cause))
	return context.Cause(s.life)
}

// during returns a context that also ends with the sandbox.
func (s *sandbox) during(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if s.Stopped() {
		cancel(context.Cause(s.life))
	}
	unlink := context.AfterFunc(s.life, func() { cancel(context.Cause(s.life)) })
	return ctx, func(cause error) { unlink(); cancel(cause) }
}

func (s *sandbox) Stopped() bool {
	return s.life.Err() != nil
}

func (s *sandbox) Stop() {
	s.end(driver.ErrStopped)
	s.renewing.Wait()
	s.stopping.Lock()
	defer s.stopping.Unlock()
	if s.halted {
		return
	}
	// Even after a failure, a second try could stop the machine under a later Connect.
	s.halted = true
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	if err := s.machine.Stop(ctx); err != nil {
		s.log.Warn("a sandbox could not be stopped", "error", err)
	}
}

func (s *sandbox) Sync(ctx context.Context, _ time.Time) error {
	return s.run(ctx, call{script: syncScript})
}

func (s *sandbox) Listen(context.Context) (*os.File, error) {
	if s.Stopped() {
		return nil, driver.ErrStopped
	}
	return nil, driver.UnsupportedError("sandbox.models, `code` steps and runtimes need the native provider, since the broker cannot listen inside this one's sandboxes")
}

// Save implements driver.Saver. It stops the sandbox, and removes its attachments, which a snapshot
// of the whole disk would otherwise hand to other runs.
func (s *sandbox) Save(ctx context.Context) (driver.Saved, error) {
	if err := s.run(ctx, call{script: removeScript + "\n" + syncScript, args: []string{attachments, scratch}}); err != nil {
		return driver.Saved{}, err
	}
	defer s.Stop()
	s.end(driver.ErrStopped)
	s.renewing.Wait()
	s.stopping.Lock()
	defer s.stopping.Unlock()
	if s.halted {
		return driver.Saved{}, driver.ErrStopped
	}
	saved, err := s.machine.Snapshot(ctx)
	if err != nil && saved.State != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		return driver.Saved{}, errors.Join(err, s.provider.Forget(ctx, saved.State))
	}
	return saved, err
}
