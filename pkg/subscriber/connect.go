package subscriber

import (
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/internal/cafile"
)

func connect(credentials *eventv1.NatsCredentials, options []nats.Option) (*nats.Conn, error) {
	own := []nats.Option{
		nats.UserInfo(credentials.GetUser(), credentials.GetPassword()),
		nats.CustomInboxPrefix(credentials.GetInboxPrefix()),
		nats.MaxReconnects(-1),
	}
	if scheme, _, _ := strings.Cut(credentials.GetUrl(), "://"); scheme == "tls" || scheme == "wss" {
		trust, err := cafile.Config()
		if err != nil {
			return nil, err
		}
		own = append(own, nats.Secure(trust))
	}
	conn, err := nats.Connect(credentials.GetUrl(), append(own, options...)...)
	if err != nil {
		return nil, explain(credentials, err)
	}
	return conn, nil
}

func explain(credentials *eventv1.NatsCredentials, err error) error {
	var fix string
	switch _, unknown := errors.AsType[x509.UnknownAuthorityError](err); {
	case unknown:
		fix = "; start the url with tls://, and set " + cafile.Variable + " to the file of the CA that signed it"
	case errors.Is(err, nats.ErrSecureConnWanted):
		fix = "; the server has no TLS, so its url starts with nats://"
	case errors.Is(err, nats.ErrAuthorization):
		fix = "; credentials end with the API key that issued them, so get new ones from `runmesh keys nats`"
	}
	return fmt.Errorf("connecting to NATS at %s as %s: %w%s", credentials.GetUrl(), credentials.GetUser(), err, fix)
}
