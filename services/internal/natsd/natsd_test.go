package natsd_test

import (
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"

	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/natsd"
)

func TestAConnectionNeedsCredentials(t *testing.T) {
	m := meshtest.New(t)
	for _, credentials := range []nats.Option{nil, nats.UserInfo("runmesh", "guess"), nats.Token(meshtest.Token), nats.UserInfo("other", m.Keys.NATSPassword("other"))} {
		_, err := nats.Connect(m.NATS.URL(), credentials)
		assert.ErrorIs(t, err, nats.ErrAuthorization)
	}
}

func TestAPortInUseIsNamed(t *testing.T) {
	m := meshtest.New(t)
	_, err := natsd.Start(meshtest.Listen(t).Addr().String(), t.TempDir(), m.Keys, nil, m.Log)
	assert.ErrorIs(t, err, syscall.EADDRINUSE)
}
