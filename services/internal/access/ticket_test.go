package access_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/config"
)

// The clock is synctest's, so no time passes.
func TestTicketsAndSessionsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys, err := auth.NewKeyring("token", "a secret that is long enough")
		require.NoError(t, err)
		gate, end := access.NewGate(keys, nil, &config.Config{}), time.Now().Add(time.Minute)
		holder, _ := keys.Recognize("token")
		session, err := keys.SessionToken(holder, end)
		require.NoError(t, err)
		tickets := map[string]string{}
		for _, channel := range []string{"", "run_1"} {
			tickets[channel], err = keys.NewTicket(holder, channel, end)
			require.NoError(t, err)
		}

		<-time.After(time.Minute - time.Nanosecond)
		caller, err := gate.Recognize(session)
		require.NoError(t, err)
		watch, stop := gate.While(t.Context(), caller)
		defer stop()
		for channel, ticket := range tickets {
			_, err := gate.RecognizeTicket(ticket, channel)
			require.NoError(t, err)
		}

		<-time.After(time.Nanosecond)
		for channel, ticket := range tickets {
			_, err := gate.Spend(t.Context(), ticket, channel)
			require.ErrorContains(t, err, "the ticket has expired")
		}
		_, err = gate.Recognize(session)
		require.ErrorContains(t, err, "the token has expired")
		<-watch.Done()
		assert.WithinDuration(t, end, time.Now(), time.Second, "an open watch ends with its session")
	})
}
