// Run needs a mesh, so its tests are in services/event-fanout.
package subscriber

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "creds.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestCredentialsAreReadAsShellsSaveThem(t *testing.T) {
	const text = "{\r\n\"user\": \"u\", \"inboxPrefix\": \"p\", \"addedLater\": 1}\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, saved := range []string{text, "\ufeff" + text, utf16} {
		credentials, err := ReadCredentials(save(t, saved))
		require.NoError(t, err)
		assert.Equal(t, "p", credentials.GetInboxPrefix())
	}
}

func TestAnotherFileIsRefusedWithTheFix(t *testing.T) {
	for _, saved := range []string{"", "{}", `{"code": 16}`, "hunter2"} {
		_, err := ReadCredentials(save(t, saved))
		require.ErrorContains(t, err, "runmesh keys nats")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOptionsStayWithinTheirPartOfTheSubject(t *testing.T) {
	credentials := &eventv1.NatsCredentials{Subject: "runmesh.events.v1.acme.>"}
	for want, options := range map[string]Options{
		"not a workflow's name": {Workflow: "a.b"},
		"not a run's id":        {Run: ">"},
		"not an event type":     {Type: "step"},
	} {
		assert.ErrorContains(t, Run(t.Context(), credentials, options, nil), want)
	}
	assert.ErrorContains(t, Run(t.Context(), nil, Options{}, nil), "runmesh keys nats")
}
