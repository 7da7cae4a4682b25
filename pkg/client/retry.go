package client

import (
	"context"
	"math/rand/v2"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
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

// retry repeats call while the server is unavailable, or asks for a wait that patience allows. When
// patience ends, it returns the last call's error, which says more than the context's.
func retry(patience context.Context, call func() error) error {
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		err := call()
		wait := askedWait(err)
		if deadline, bounded := patience.Deadline(); bounded && time.Until(deadline) < wait || wait == 0 && status.Code(err) != codes.Unavailable {
			return err
		}
		select {
		case <-patience.Done():
			return err
		case <-time.After(wait + pause/2 + rand.N(pause/2)):
		}
	}
}

// askedWait returns how long a refusal says to wait, or 0.
func askedWait(err error) time.Duration {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.GetRetryDelay().AsDuration()
		}
	}
	return 0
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
