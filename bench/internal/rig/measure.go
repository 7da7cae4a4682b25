//go:build linux

package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Quantile returns the sample that a share of them are below.
func Quantile(samples []float64, share float64) float64 {
	return slices.Sorted(slices.Values(samples))[int(share*float64(len(samples)))]
}

// Median is the quantile of a half.
func Median(samples []float64) float64 {
	return Quantile(samples, 0.5)
}

// Milliseconds keeps the fraction.
func Milliseconds(d time.Duration) float64 {
	return d.Seconds() * 1000
}

// Time returns the median milliseconds of some work, done so many times one after the other.
func Time(times int, work func() error) (float64, error) {
	samples := make([]float64, times)
	for i := range samples {
		start := time.Now()
		if err := work(); err != nil {
			return 0, err
		}
		samples[i] = Milliseconds(time.Since(start))
	}
	return Median(samples), nil
}

// Flood keeps some work in flight so many times over, for as long as more says, and returns how often it was done.
func Flood(ctx context.Context, inFlight int, more func(begun int64) bool, work func(context.Context) error) (int64, error) {
	group, ctx := errgroup.WithContext(ctx)
	var begun, done atomic.Int64
	for range inFlight {
		group.Go(func() error {
			for more(begun.Add(1) - 1) {
				if err := work(ctx); err != nil {
					return err
				}
				done.Add(1)
			}
			return nil
		})
	}
	err := group.Wait()
	return done.Load(), err
}

// SyncTime returns the milliseconds of an append of 400 bytes and its fsync, where the servers keep their data.
func SyncTime() (float64, error) {
	file, err := os.CreateTemp("", "runmesh-bench")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	var disk unix.Statfs_t
	if err := unix.Statfs(file.Name(), &disk); err != nil || disk.Type == unix.TMPFS_MAGIC {
		return 0, cmp.Or(err, errors.New("the temporary folder is in memory, where a sync is free; set TMPDIR to one on a disk"))
	}
	return Time(1000, func() error {
		_, err := file.Write(make([]byte, 400))
		return errors.Join(err, file.Sync())
	})
}

// Targets collects those that were missed.
type Targets struct {
	missed []error
}

// AtMost prints a figure beside its target.
func (t *Targets) AtMost(what string, figure, target float64) {
	t.judge(figure <= target, "%s: %.3g, and the target is at most %g", what, figure, target)
}

// AtLeast is AtMost for a figure that should be high.
func (t *Targets) AtLeast(what string, figure, target float64) {
	t.judge(figure >= target, "%s: %.3g, and the target is at least %g", what, figure, target)
}

func (t *Targets) judge(met bool, format string, args ...any) {
	if fmt.Printf(format+"\n", args...); !met {
		t.missed = append(t.missed, fmt.Errorf("missed: "+format, args...))
	}
}

// Err names each that was missed.
func (t *Targets) Err() error {
	return errors.Join(t.missed...)
}
