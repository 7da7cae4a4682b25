package topology

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// forming is how long a start waits for a NATS cluster to have its servers and its leaders.
const forming = time.Minute

func clustered(conn *nats.Conn) bool {
	return conn.ConnectedClusterName() != ""
}

// Replicated gives a stream its copies. Only one that has none can go unsynced.
func Replicated(stream jetstream.StreamConfig, conn *nats.Conn, asked int) jetstream.StreamConfig {
	if stream.Replicas = asked; clustered(conn) {
		stream.Replicas = cmp.Or(asked, 3)
	}
	if stream.Replicas > 1 {
		stream.PersistMode = jetstream.DefaultPersistMode
	}
	return stream
}

// OnceFormed repeats a request that a cluster cannot answer yet. NATS drops one that it has no leader
// for, so each try is short.
func OnceFormed(ctx context.Context, conn *nats.Conn, request func(context.Context) error) error {
	if !clustered(conn) {
		return request(ctx)
	}
	for end := time.Now().Add(forming); ; {
		trying, cancel := context.WithTimeout(ctx, 2*time.Second)
		err := request(trying)
		cancel()
		if !passing(err) || time.Now().After(end) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func passing(err error) bool {
	const noPeers, unavailable = 10005, 503
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode == noPeers || refusal.Code == unavailable
	}
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders)
}

// quorumSubject is that of a stream which keeps nothing of worth. A write to it takes a majority.
const quorumSubject = "runmesh.quorum"

func quorum() jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: "QUORUM", Subjects: []string{quorumSubject}, Storage: jetstream.MemoryStorage, MaxMsgs: 1, Duplicates: time.Second}
}

// Doubt is for a read that found nothing, or nothing to do. A leader that was frozen or cut off answers
// reads for some seconds as if it still led. So in a cluster Doubt returns true, once this connection
// has been seen to reach a majority, and the caller reads again. A read that no fence follows asks first.
func Doubt(ctx context.Context, js jetstream.JetStream) (again bool, err error) {
	if js == nil || js.Conn().IsConnected() && !clustered(js.Conn()) {
		return false, nil
	}
	if _, err := js.Publish(ctx, quorumSubject, nil); err != nil {
		return false, fmt.Errorf("reaching a majority of the NATS servers: %w", err)
	}
	return true, nil
}

// leaveMinority tries another server whenever this one cannot reach a majority, until the connection is
// closed. A server that is cut off from its cluster still answers pings.
func leaveMinority(js jetstream.JetStream, log *slog.Logger) {
	const every, patience = time.Second, 4
	for failures, ticks := 0, time.Tick(every); !js.Conn().IsClosed(); <-ticks {
		ctx, cancel := context.WithTimeout(context.Background(), every)
		_, err := Doubt(ctx, js)
		cancel()
		if failures++; err == nil || !js.Conn().IsConnected() {
			failures = 0
		} else if failures == patience {
			log.Warn("another NATS server is tried", "server", js.Conn().ConnectedServerName(), "error", err)
			failures, _ = 0, js.Conn().ForceReconnect()
		}
	}
}
