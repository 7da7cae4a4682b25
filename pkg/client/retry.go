package client

import (
	"context"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	shortestPause = 50 * time.Millisecond
	longestPause  = time.Second
	// restartTime is long enough for a server to restart, and short enough that a caller with no
	// deadline hears of a wrong address.
	restartTime = 10 * time.Second
)

// retry repeats call while the server is unavailable. When patience ends, it returns the last
// call's error, which says more than the context's.
func retry(patience context.Context, call func() error) error {
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		err := call()
		if status.Code(err) != codes.Unavailable {
			return err
		}
		select {
		case <-patience.Done():
			return err
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}

// insist repeats call while the server is unavailable, for as long as a restart takes.
func insist(ctx context.Context, call func() error) error {
	patience, cancel := context.WithTimeout(ctx, restartTime)
	defer cancel()
	return retry(patience, call)
}

// persist repeats call while the server is unavailable, for as long as ctx lasts.
func persist(ctx context.Context, call func() error) error {
	err := retry(ctx, call)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
