package docker_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/moby/moby/client"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/docker/dockertest"
)

// standIn is a daemon that answers only the calls whose paths end in the keys.
func standIn(t *testing.T, answers map[string]string) rig {
	dir, err := os.MkdirTemp("/tmp", "") //nolint:usetesting // A socket's path is short.
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for end, answer := range answers {
			if strings.HasSuffix(r.URL.Path, end) {
				fmt.Fprint(w, answer)
				return
			}
		}
		if r.URL.Path != "/_ping" {
			http.NotFound(w, r)
		}
	})}}
	server.Start()
	t.Cleanup(server.Close)
	return rig{T: t, settings: config.Docker{Host: "unix://" + listener.Addr().String()}, mesh: "mesh"}
}

func TestWhatCannotBeEnforcedIsRefused(t *testing.T) {
	d := standIn(t, map[string]string{
		"/info": `{"PidsLimit": true}`, "/json": `{"Id": "image"}`,
		"/containers/create": `{"Warnings": ["PIDs limit discarded."]}`,
	}).driver()
	for message, spec := range map[string]driver.Spec{
		"sandbox.disk":                   {Limits: driver.Limits{Disk: 1 << 30}},
		"sandbox.memory or sandbox.cpus": {Limits: driver.Limits{Memory: 1 << 30, Pids: 9, CPUs: 1}},
		"PIDs limit discarded":           {Limits: driver.Limits{Pids: 9}},
		"no desktop image":               {Desktop: true},
		"sandboxes.docker.network":       {Network: allowAll},
		"hosts":                          {Network: &driver.Network{Allow: []driver.HostRule{{Host: "example.com"}}}},
		"subnets":                        {Network: &driver.Network{Allow: allowAll.Allow, DenySubnets: []string{"192.0.2.0/24"}}},
		"headers":                        {Network: &driver.Network{Allow: []driver.HostRule{{Host: "*", Headers: map[string]string{"A": "b"}}}}},
		"not the name of a Docker image": {Image: "../containers/x"},
		"has no snapshot":                {From: "debian"},
	} {
		_, err := d.Create(t.Context(), run, spec)
		assert.ErrorAs(t, err, new(driver.UnsupportedError), message)
		assert.ErrorContains(t, err, message)
	}
}

func TestAMissingRuntimeOrNetworkIsNamed(t *testing.T) {
	onEach(t, func(r rig) {
		r.settings.Network = "nosuch"
		assert.ErrorContains(r, r.refusal(driver.Spec{Network: allowAll}), `no network "nosuch"`)
		r.settings.Runtime = "nosuch"
		assert.ErrorContains(r, r.refusal(driver.Spec{}), `no runtime "nosuch", only `)
	})
}

func TestARuntimeThatPodmanWouldIgnoreIsRefused(t *testing.T) {
	daemon := dockertest.Podman(t)
	r := rig{t, daemon, config.Docker{Host: daemon.Host, Image: dockertest.Image, Runtime: "runsc"}, t.TempDir()}
	assert.ErrorContains(t, r.refusal(driver.Spec{}), "containers.conf")
}

func TestCommandsHaveFewPrivilegesAndOrphansAreReaped(t *testing.T) {
	onEach(t, func(r rig) {
		box := r.start(driver.Spec{})
		assert.Equal(r, "CapBnd:\t00000000000000fb\n", box.Sh("grep CapBnd /proc/self/status"))
		if r.settings.Runtime == "runsc" {
			assert.Contains(r, box.Sh("dmesg"), "gVisor")
		} else {
			assert.Equal(r, "NoNewPrivs:\t1\nSeccomp:\t2\n", box.Sh("grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status"))
		}
		box.Sh(`mkfifo gate; pid=$(cat gate >/dev/null & echo $!); echo > gate
			timeout 60 sh -c "while [ -e /proc/$pid ]; do :; done"`)
	})
}

func TestOnlyAllowAllHasANetworkEvenAcrossARestart(t *testing.T) {
	onEach(t, func(r rig) {
		if r.settings.Runtime == "runsc" {
			// The tests' gVisor has no network to give: see dockertest.
			assert.Equal(r, "lo\n", r.start(driver.Spec{}).Sh(`awk -F '[ :]+' '/:/ { print $2 }' /proc/net/dev`))
			return
		}
		// The bridge and the server are in the network namespace of the tests.
		r.settings.Network = "out-" + filepath.Base(r.Name())
		_, err := r.daemon.NetworkCreate(r.Context(), r.settings.Network, client.NetworkCreateOptions{Driver: "bridge"})
		require.NoError(r, err)
		box := r.start(driver.Spec{Network: allowAll})
		gateway := strings.TrimSpace(box.Sh(`echo kept > file; ip route | awk '/^default/ { print $3 }'`))
		listener, err := net.Listen("tcp", net.JoinHostPort(gateway, "0"))
		require.NoError(r, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "reached")
		})}}
		server.Start()
		defer server.Close()
		fetch := "cat file; wget -qO- " + server.URL + " || echo refused"
		assert.Equal(r, "kept\nreached", box.Sh(fetch))

		containers, images := len(r.containers()), r.images()
		for _, policy := range []*driver.Network{nil, allowAll, {}} {
			box.Spec.Network = policy
			box.Restart()
			assert.Equal(r, map[bool]string{true: "kept\nreached", false: "kept\nrefused\n"}[policy == allowAll], box.Sh(fetch))
			assert.Len(r, r.containers(), containers)
		}
		box.Stop()
		require.NoError(r, box.Driver.Destroy(r.Context(), box.ID))
		assert.ElementsMatch(r, images, r.images())
	})
}

func TestRunningOutOfMemoryIsNamed(t *testing.T) {
	onEach(t, func(r rig) {
		box := r.start(driver.Spec{Limits: driver.Limits{Memory: 128 << 20}})
		box.Sh("dd if=/dev/zero of=/dev/null bs=16M count=1")
		err := box.Try(r.Context(), driver.Command{Script: "dd if=/dev/zero of=/dev/null bs=400M count=1"}).Err
		require.ErrorAs(r, err, new(driver.ExhaustedError))
		assert.ErrorContains(r, err, "ran out of memory (sandbox.memory is 128 MiB)")
		if box.Stopped() {
			box.Restart()
		}
		result := box.Try(r.Context(), driver.Command{Script: "kill -s KILL $$"})
		require.NoError(r, result.Err)
		assert.Equal(r, 137, result.Code)
	})
}

func TestRunningOutOfProcessesIsNamed(t *testing.T) {
	onEach(t, func(r rig) {
		spec := driver.Spec{Limits: driver.Limits{Pids: 60}}
		if r.settings.Runtime == "runsc" {
			assert.ErrorContains(r, r.refusal(spec), "cannot enforce sandbox.pids with the runtime runsc")
			return
		}
		box := r.start(spec)
		err := box.Try(r.Context(), driver.Command{Script: `
			echo '[ $1 = 100 ] || sh deeper $(($1 + 1)) || exit 3' > deeper; sh deeper 0`}).Err
		require.ErrorAs(r, err, new(driver.ExhaustedError))
		assert.ErrorContains(r, err, "sandbox.pids is 60")
		box.Sh("sh deeper 90")
	})
}

func TestTheShareOfCPUReachesTheKernel(t *testing.T) {
	onEach(t, func(r rig) {
		box := r.start(driver.Spec{Limits: driver.Limits{CPUs: 0.75}})
		found, err := r.daemon.ContainerInspect(r.Context(), r.container(box), client.ContainerInspectOptions{})
		require.NoError(r, err)
		groups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", found.Container.State.Pid))
		require.NoError(r, err)
		var quotas []string
		for line := range strings.FieldsSeq(string(groups)) {
			fields := strings.SplitN(line, ":", 3)
			for _, file := range []string{"cpu.max", "cpu.cfs_quota_us"} {
				if quota, err := os.ReadFile(filepath.Join("/sys/fs/cgroup", fields[1], fields[2], file)); err == nil {
					quotas = append(quotas, strings.Fields(string(quota))[0])
				}
			}
		}
		assert.Equal(r, []string{"75000"}, quotas)
	})
}
