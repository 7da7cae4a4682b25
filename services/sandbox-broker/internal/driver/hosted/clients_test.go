package hosted_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/hosted/standin"
)

// noNames keeps a client that overlooks a setting from finding its vendor.
const noNames = `import dns from "node:dns"; dns.lookup = (name) => { throw new Error("the client looked up " + name); }; `

// TestOfficialClients has each vendor's client make every call that its stand-in serves.
func TestOfficialClients(t *testing.T) {
	clients := os.Getenv(clientsVariable)
	if clients == "" {
		t.Skip("`make test-hosted` installs the vendors' clients and runs this")
	}
	eachVendor(t, func(t *testing.T, r rig) {
		var sent []json.RawMessage
		for _, policy := range policies {
			if text := map[string]string{"e2b": policy.e2b, "vercel": policy.vercel}[r.name]; text[0] == '{' {
				sent = append(sent, json.RawMessage(text))
			}
		}
		policies, err := json.Marshal(sent)
		require.NoError(t, err)
		script, err := os.ReadFile("testdata/" + r.name + ".mjs")
		require.NoError(t, err)

		// A script on standard input finds its imports from the working folder. With so few variables,
		// a client finds no account of the user's and no proxy.
		node := exec.CommandContext(t.Context(), "node", "--input-type=module")
		node.Dir, node.Stdin = clients, strings.NewReader(noNames+string(script))
		node.Env = []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "POLICIES=" + string(policies), "VERCEL_TELEMETRY_DISABLED=1",
			"E2B_API_URL=" + r.server.URL, "E2B_SANDBOX_URL=" + r.server.URL, "E2B_API_KEY=" + standin.Key, "E2B_HTTP_VERSION=1.1",
			"STANDIN_URL=" + r.server.URL, "STANDIN_KEY=" + standin.Key, "STANDIN_TEAM=" + standin.Team, "STANDIN_PROJECT=" + standin.Project,
		}
		output, err := node.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Empty(t, r.server.Unused())
		assert.Empty(t, r.server.Machines())
	})
}
