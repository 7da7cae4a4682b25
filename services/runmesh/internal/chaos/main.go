// Chaos runs a replicated mesh under load and faults, and checks that nothing was lost, repeated or
// missed. It runs itself again in namespaces of its own, so it touches no network of the machine's.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"time"

	"github.com/runmesh/runmesh/services/runmesh/internal/cluster"
)

type options struct {
	cluster.Options
	seed         uint64
	runs, faults int
	// pace is the time from one fault to the next, and settle what the runs get after the last.
	pace, settle time.Duration
	takeovers    int
}

// errFailed follows a last line that speaks for itself.
var errFailed = errors.New("the check failed")

var crash = regexp.MustCompile(`(?m)^(panic|fatal error): |a call panicked|a bug in runmesh`)

func main() {
	log.SetFlags(log.Ltime)
	log.SetOutput(os.Stdout)
	o := options{Options: cluster.Options{FirstPort: 7800}}
	flag.StringVar(&o.Runmesh, "runmesh", "bin/runmesh", "the runmesh program")
	flag.StringVar(&o.NATSServer, "nats-server", "nats-server", "the NATS server program")
	flag.Uint64Var(&o.seed, "seed", 1, "the seed of the faults")
	flag.IntVar(&o.runs, "runs", 2000, "how many runs to start")
	flag.IntVar(&o.faults, "faults", 50, "how many faults to make")
	flag.DurationVar(&o.pace, "pace", 3*time.Second, "the time from one fault to the next")
	flag.DurationVar(&o.settle, "settle", 3*time.Minute, "how long the runs get after the last fault")
	flag.IntVar(&o.takeovers, "takeovers", 0, "instead, kill a scheduler so many times and measure how long its runs stand still")
	flag.Parse()

	work := o.run
	if os.Getpid() != 1 {
		work = enclose
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := work(ctx)
	if stop(); err != nil {
		if !errors.Is(err, errFailed) {
			fmt.Fprintln(os.Stderr, "chaos:", err)
		}
		os.Exit(1)
	}
}

// enclose runs this program as PID 1 of new namespaces. When that ends, so does all that it started.
func enclose(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	flags := []string{"--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"}
	if os.Geteuid() != 0 {
		flags = append(flags, "--map-root-user")
	}
	command := exec.CommandContext(ctx, "unshare", append(append(flags, self), os.Args[1:]...)...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err = command.Run(); errors.As(err, new(*exec.ExitError)) {
		return errFailed
	}
	return err
}

func (o options) run(ctx context.Context) (err error) {
	if o.Dir, err = os.MkdirTemp("", "runmesh-chaos-"); err != nil {
		return err
	}
	log.Printf("seed %d; the logs are in %s, which stays if the check fails", o.seed, o.Dir)
	if err := makeBridge(ctx); err != nil {
		return err
	}
	w, err := openWorld(ctx)
	if err != nil {
		return err
	}
	o.Place, o.Config = func(n int) (string, []string, error) { return makeNode(ctx, n) }, filepath.Join(o.Dir, "runmesh.yaml")
	if err := os.WriteFile(o.Config, []byte(w.config()), 0o600); err != nil {
		return err
	}
	c, err := cluster.New(o.Options)
	if err == nil {
		err = c.Start(ctx)
	}
	if err != nil {
		return err
	}
	l, err := newLoad(ctx, c, w)
	if err != nil {
		return err
	}
	if o.takeovers > 0 {
		err = l.measureTakeovers(ctx, c, o.takeovers)
	} else {
		err = o.shake(ctx, c, l)
	}
	if err == nil {
		for _, p := range c.Processes {
			p.Stop(syscall.SIGKILL)
		}
		_ = os.RemoveAll(o.Dir)
	}
	return err
}

func (o options) shake(ctx context.Context, c *cluster.Cluster, l *load) error {
	s, err := newStorm(c, rand.New(rand.NewPCG(o.seed, 0)))
	if err != nil {
		return err
	}
	span := time.Duration(o.faults) * o.pace
	settling, stop := context.WithCancel(ctx)
	defer stop()
	var runs sync.WaitGroup
	runs.Go(func() { l.drive(settling, o.runs, span) })
	if err := s.rage(ctx, o.faults, o.pace); err != nil {
		return err
	}
	log.Printf("the faults are over, with %d runs to go", o.runs-int(l.ended.Load()))
	defer time.AfterFunc(o.settle, stop).Stop()
	runs.Wait()

	v, err := l.judge(ctx, s.js)
	if err != nil {
		return err
	}
	for _, p := range c.Processes {
		if logged, _ := os.ReadFile(filepath.Join(p.Dir, "log")); crash.Match(logged) {
			return fmt.Errorf("%s has crashed by itself; see its log", p.Name)
		}
	}
	log.Printf("%d attempts were cut off, of which %d asked for approval; %d sandboxes moved", v.interrupted, v.asked, v.moved)
	fmt.Printf("%d runs, %d faults, %d lost, %d repeated, %d gaps\n", v.runs, o.faults, v.lost, v.repeated, v.gaps)
	if v.lost+v.repeated+v.gaps > 0 || v.runs < o.runs {
		return errFailed
	}
	return nil
}

// rest reports whether ctx outlasted a pause.
func rest(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}
