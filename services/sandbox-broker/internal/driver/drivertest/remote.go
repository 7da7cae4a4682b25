package drivertest

import (
	"context"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// remote reports whether a driver's sandboxes are kept by a provider, and so outlive the broker and
// have a loopback that it cannot reach.
func remote(d driver.Driver) bool {
	_, ok := d.(driver.Forgetter)
	return ok
}

// remoteCases take the place of listenCases.
var remoteCases = map[string]func(*Box){
	"listening is refused": func(b *Box) {
		_, err := b.Listen(b.T.Context())
		assert.ErrorAs(b.T, err, new(driver.UnsupportedError))
		b.Stop()
		_, err = b.Listen(b.T.Context())
		assert.ErrorIs(b.T, err, driver.ErrStopped)
	},
	"saved files start other sandboxes until they are forgotten": func(b *Box) {
		ctx, forgetter := b.T.Context(), b.Driver.(driver.Forgetter)
		output := b.Run(driver.Command{Script: `echo first > file; echo home > ~/file; touch "$RUNMESH_OUTPUT/made"; sleep 600 &`}).Output
		require.NoError(b.T, b.WriteFile(ctx, driver.Attachments+"/given", strings.NewReader("given")))
		saved := b.Save()
		b.T.Cleanup(func() { assert.NoError(b.T, forgetter.Forget(context.Background(), saved.State)) })
		b.Restart()
		b.Sh("echo second >> file")

		from := driver.Spec{From: saved.State, Image: saved.Image}
		heir := StartWith(b.T, b.Driver, from)
		assert.Equal(b.T, "first\nhome\n", heir.Sh(`cat file ~/file; ls -A "$RUNMESH_FILES"`))
		_, err := heir.ReadFile(ctx, output+"/made")
		assert.Error(b.T, err)
		busy, err := heir.Busy(ctx)
		require.NoError(b.T, err)
		assert.False(b.T, busy)
		heir.Stop()
		require.NoError(b.T, b.Driver.Destroy(ctx, heir.ID))

		require.NoError(b.T, forgetter.Forget(ctx, saved.State))
		_, err = b.Driver.Create(ctx, heir.ID, from)
		require.Error(b.T, err)
		b.Restart()
		assert.Equal(b.T, "first\nsecond\n", b.Sh("cat file"))
	},
}
