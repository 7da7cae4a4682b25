package topology

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/config"
)

// Connect opens a connection that comes back by itself after any outage, and calls Ensure. The
// caller closes it through Conn.
func Connect(ctx context.Context, url string, settings *config.Config, log *slog.Logger, options ...nats.Option) (jetstream.JetStream, error) {
	conn, err := nats.Connect(url, append([]nats.Option{
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				log.Warn("lost the connection to NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(*nats.Conn) { log.Info("connected to NATS again") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reported an error", "error", err) }),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	js, err := jetstream.New(conn)
	if err == nil {
		err = Ensure(ctx, js, settings)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	if clustered(conn) {
		go leaveMinority(js, log)
	}
	return js, nil
}
