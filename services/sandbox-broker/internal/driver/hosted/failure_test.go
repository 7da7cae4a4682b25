package hosted_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted/standin"
)

// overQuota asks for a longer wait than a driver accepts.
var overQuota = standin.Fault{Status: http.StatusTooManyRequests, RetryAfter: 3600}

func TestAKeyIsCheckedAtSetUp(t *testing.T) {
	for _, v := range []vendor{e2bVendor, vercelVendor} {
		for _, key := range []string{"", " ", "hunter2\nmore"} {
			t.Setenv("VENDOR_KEY", key)
			_, err := v.open(config.Hosted{APIKeyEnv: "VENDOR_KEY", BaseURL: "http://127.0.0.1"}, "ours")
			assert.EqualError(t, err, "sandboxes."+v.name+".api_key_env names VENDOR_KEY, which holds no key; set it in the sandbox-broker's environment")
		}
	}
}

func TestNoErrorHoldsASecret(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		spec := driver.Spec{Network: &driver.Network{Allow: []driver.HostRule{{Host: "a.example", Headers: bearer}}}}
		r.server.Fail(r.create, standin.Fault{Status: http.StatusUnauthorized})
		_, created := r.Create(t.Context(), someID, spec)
		assert.ErrorContains(t, created, "check the key that sandboxes."+r.name+".api_key_env names")

		box := drivertest.StartWith(t, r, spec)
		r.server.Fail(r.start, overQuota)
		ran := box.Try(t.Context(), driver.Command{Script: "hunter2", Env: map[string]string{"A": "hunter2"}}).Err
		box.Stop()
		r.server.Fail(r.policy, standin.Fault{Status: http.StatusBadRequest})
		_, connected := r.Connect(t.Context(), box.ID, spec)
		assert.ErrorContains(t, connected, "[secret]")
		assert.False(t, r.server.Machines()[0].Running, "a sandbox runs on under its old policy")

		for _, err := range []error{created, ran, connected} {
			// Message is all that the vendor said, where the error's text is cut short.
			var failure *hosted.Error
			require.ErrorAs(t, err, &failure)
			assert.NotContains(t, failure.Message, "hunter2")
			assert.NotContains(t, failure.Message, standin.Key)
		}
	})
}

func TestAListingIsAskedForAgain(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		r.server.Fail(r.list, standin.Fault{Status: http.StatusTooManyRequests}, standin.Fault{Status: http.StatusBadGateway})
		_, err := r.List(t.Context())
		require.NoError(t, err)
		assert.Zero(t, r.server.Faults(r.list))

		r.server.Fail(r.list, overQuota, overQuota)
		_, err = r.List(t.Context())
		assert.ErrorContains(t, err, "sandboxes.quotas."+r.name)
		assert.Equal(t, 1, r.server.Faults(r.list))
	})
}

func TestACreateWithNoClearAnswerLeavesNoTwin(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		late := standin.Fault{Status: http.StatusGatewayTimeout, Late: true}
		r.server.Fail(r.create, late, late, late)
		_, err := r.Create(t.Context(), someID, driver.Spec{})
		assert.ErrorContains(t, err, "504")
		assert.Empty(t, r.server.Machines())

		r.server.Fail(r.create, standin.Fault{Status: http.StatusTooManyRequests}, late)
		drivertest.Start(t, r).Sh("true")
		assert.Len(t, r.server.Machines(), 1)
	})
}

func TestACommandIsNeverStartedTwice(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		box, command := drivertest.Start(t, r), driver.Command{Script: "echo ran >> file"}
		r.server.Fail(r.start, standin.Fault{Status: http.StatusTooManyRequests})
		box.Run(command)

		r.server.Fail(r.start, overQuota)
		assert.ErrorContains(t, box.Try(t.Context(), command).Err, "429")
		assert.False(t, box.Stopped())

		r.server.Fail(r.start, standin.Fault{Status: http.StatusBadGateway})
		assert.ErrorIs(t, box.Try(t.Context(), command).Err, driver.ErrStopped)
		assert.False(t, r.server.Machines()[0].Running)
		box.Restart()
		assert.Equal(t, "ran\n", box.Sh("cat file"))
	})
}

func TestAFailedFileCallLeavesTheSandboxRunning(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		box := drivertest.Start(t, r)
		r.server.Fail(r.start, standin.Fault{Status: http.StatusServiceUnavailable})
		assert.ErrorContains(t, box.WriteFile(t.Context(), "/workspace/file", strings.NewReader("text")), "503")
		assert.Empty(t, box.Sh("ls -A"))
	})
}

func TestASandboxThatItsVendorStoppedKeepsItsFiles(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		box := drivertest.Start(t, r)
		ended := box.Begin(t.Context(), "echo kept > file; echo ready; sleep 600")
		r.server.Expire()
		assert.ErrorIs(t, (<-ended).Err, driver.ErrStopped)
		box.Restart()
		r.server.Expire()
		_, err := box.ReadFile(t.Context(), "/workspace/file")
		assert.ErrorIs(t, err, driver.ErrStopped)
		box.Restart()
		assert.Equal(t, "kept\n", box.Read("/workspace/file"))
	})
}

func TestALeaseIsRenewedUntilTheSandboxIsGone(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		const lease = 4 * time.Second
		box := drivertest.Start(t, r.driver(t, config.Hosted{BaseURL: r.server.URL, Lease: units.Duration(lease)}, "ours"))
		deadline := func() time.Time { return r.server.Machines()[0].Deadline }
		first := deadline()
		r.server.Fail(r.renew, standin.Fault{Status: http.StatusBadRequest})
		require.Eventually(t, func() bool { return deadline().After(first) }, time.Minute, 10*time.Millisecond)
		assert.Less(t, time.Until(deadline()), lease+time.Second)
		assert.False(t, box.Stopped())
		r.server.Expire()
		assert.Eventually(t, box.Stopped, time.Minute, 10*time.Millisecond)
	})
}

func TestOthersSandboxesAreNeitherListedNorTouched(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		ctx, theirs := t.Context(), drivertest.Start(t, r.driver(t, config.Hosted{BaseURL: r.server.URL}, "theirs"))
		var ours []driver.ID
		for range 3 {
			ours = append(ours, drivertest.Start(t, r).ID)
		}
		for _, careless := range []bool{false, true} {
			r.server.IgnoreFilters(careless)
			listed, err := r.List(ctx)
			require.NoError(t, err)
			assert.ElementsMatch(t, ours, listed)
			_, err = r.Connect(ctx, theirs.ID, driver.Spec{})
			assert.ErrorIs(t, err, driver.ErrNotFound)
			require.NoError(t, r.Destroy(ctx, theirs.ID))
			require.NoError(t, r.Destroy(ctx, driver.ID{Tenant: "other", Name: ours[0].Name}))
		}
		machines := r.server.Machines()
		assert.Len(t, slices.DeleteFunc(machines, func(m standin.Machine) bool { return !m.Running }), 4)
	})
}

func TestOnlyWhatWasSavedOutlastsItsSandbox(t *testing.T) {
	eachVendor(t, func(t *testing.T, r rig) {
		box := drivertest.Start(t, r)
		box.Restart()
		saved := box.Save()
		box.Restart()
		box.Stop()
		require.NoError(t, r.Destroy(t.Context(), box.ID))
		assert.Equal(t, 1, r.server.Snapshots())
		for range 2 {
			require.NoError(t, r.Forget(t.Context(), saved.State))
		}
		assert.Zero(t, r.server.Snapshots())
	})
}
