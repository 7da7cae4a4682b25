package topology

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/config"
)

// presentSubject is where every running service answers, outside every stream.
const presentSubject = "runmesh.present"

// Connect is Dial for a service. It refuses data that is newer than this build, and creates what is missing.
func Connect(ctx context.Context, url string, settings *config.Config, log *slog.Logger, options ...nats.Option) (jetstream.JetStream, error) {
	js, err := Dial(url, log, options...)
	if err != nil {
		return nil, err
	}
	conn := js.Conn()
	if _, err = conn.Subscribe(presentSubject, func(asked *nats.Msg) { _ = asked.Respond([]byte(conn.Opts.Name)) }); err == nil {
		err = CheckStored(ctx, js)
	}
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

// Running returns the name of any service that is connected, and whether there is one.
func Running(conn *nats.Conn) (name string, found bool) {
	reply, err := conn.Request(presentSubject, nil, 2*time.Second)
	if err != nil {
		return "", !errors.Is(err, nats.ErrNoResponders)
	}
	return string(reply.Data), true
}

// Dial opens a connection that comes back by itself after any outage. The caller closes it through Conn.
func Dial(url string, log *slog.Logger, options ...nats.Option) (jetstream.JetStream, error) {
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
	return jetstream.New(conn)
}
