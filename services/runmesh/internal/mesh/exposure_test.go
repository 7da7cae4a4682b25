package mesh

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// expectGuard requires a refusal that names a place, which --insecure turns into a warning. With no
// place, it requires silence.
func expectGuard(t *testing.T, place string, check func(exposure) error) {
	t.Helper()
	var logged strings.Builder
	log := slog.New(slog.NewTextHandler(&logged, nil))
	err := check(exposure{false, log})
	require.NoError(t, check(exposure{true, log}))
	if place == "" {
		assert.NoError(t, err)
		assert.Empty(t, logged.String())
		return
	}
	require.ErrorContains(t, err, place)
	assert.Regexp(t, "tls.*--insecure", err.Error())
	assert.Regexp(t, "level=WARN.*plain text", logged.String())
	assert.NotContains(t, err.Error()+logged.String(), "hunter2")
}

func TestPlainTextListensOnlyOnLoopback(t *testing.T) {
	for _, address := range []string{"127.0.0.1:7770", "127.8.0.1:0", "[::1]:7770", "[::ffff:127.0.0.1]:1", "localhost:7770"} {
		expectGuard(t, "", func(e exposure) error { return e.checkPort("http", address) })
	}
	for _, address := range []string{":7770", "0.0.0.0:7770", "[::]:7770", "0:7770", "192.0.2.1:80", "mesh.test:7770", "localhost.test:7770"} {
		expectGuard(t, "--http "+address, func(e exposure) error { return e.checkPort("http", address) })
	}
}

func TestPlainTextReachesOnlyANATSOnLoopback(t *testing.T) {
	for urls, place := range map[string]string{
		"nats://u:hunter2@127.0.0.1:4222": "", "localhost": "", "tls://nats.test, wss://nats.test,": "",
		"nats://u:hunter2@nats.test:4222":  "nats.test:4222",
		"u:hunter2@192.0.2.1:4222":         "192.0.2.1:4222",
		"ws://nats.test":                   "nats.test",
		"nats://127.0.0.1, nats://b.test":  "b.test",
		"nats://127.0.0.1:hunter2@c.test:": "c.test",
	} {
		expectGuard(t, place, func(e exposure) error { return e.checkNATS(urls) })
	}
	assert.Equal(t, errBadNATSURL, exposure{}.checkNATS("nats://u:hunter2%@127.0.0.1"))
}
