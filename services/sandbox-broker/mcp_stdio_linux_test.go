package sandboxbroker

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/effect"
)

// installServer gets the test server into the sandbox as a user would: attached, and copied by a step.
func installServer(t *testing.T, b *broker) {
	path := filepath.Join(t.TempDir(), "serve")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s", "-o", path, "./internal/mcp/mcptest/serve")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)
	program, err := os.ReadFile(path)
	require.NoError(t, err)
	file, err := b.upload("serve", "", program)
	require.NoError(t, err)
	b.sandbox.Attachments = append(b.sandbox.Attachments, file)
	b.sh(`install "$RUNMESH_FILES/serve" .`)
}

// scripted is a server that a shell script starts, or stands for.
func scripted(t *testing.T, b *broker, script string) mcpServer {
	return mcpServer{b, t, &brokerv1.McpServer{Name: "sh", Command: []string{"sh", "-c", script}}}
}

func TestMCPOverStdio(t *testing.T) {
	t.Parallel()
	b := newBroker(t, smallOutputs)
	installServer(t, b)
	runMCPCases(t, b, func(_ *testing.T, version string) *brokerv1.McpServer {
		return &brokerv1.McpServer{Command: []string{"./serve", version}}
	})

	t.Run("a server shares the run's files and variables", func(t *testing.T) {
		b.sandbox.Env = map[string]string{"A": "sandbox", "B": "sandbox"}
		s := mcpServer{b, t, &brokerv1.McpServer{
			Command: []string{"sh", "-c", `C=$0 exec ./serve ` + currentMCP, `it's $A *`}, Env: map[string]string{"B": "server"},
		}}
		s.value("write", `{"path":"note","text":"$A $B $C"}`)
		assert.Equal(t, "sandbox server it's $A *", b.sh("cat note"))
	})
	t.Run("a server that died is started again, without what it left running", func(t *testing.T) {
		s := scripted(t, b, `sleep 600 & exec ./serve `+previousMCP)
		s.value("count", "{}")
		s.fails(s.request("die", "{}"), "tool_failed", "exited with status 1", "standard error ends with", "out of luck")
		assert.Equal(t, "1", s.value("count", "{}"))
		assert.Equal(t, "1\n", b.sh(`grep -lx sleep /proc/[0-9]*/comm | wc -l`))
	})
	t.Run("a server that is stuck is replaced", func(t *testing.T) {
		s := scripted(t, b, `echo $$ > pid; exec ./serve `+currentMCP)
		s.value("count", "{}")
		b.sh(`kill -s STOP "$(cat pid)"`)
		s.fails(s.hurried("echo", padded(1<<20)), "timeout")
		assert.Equal(t, "1", s.value("count", "{}"))
	})
	for name, script := range map[string]string{
		"an older server may exit at the newer greeting": `case $first in *discover*) exit 1; esac; { echo "$first"; cat; } | ./serve ` + previousMCP,
		"an older server may ignore the newer greeting":  `exec ./serve ` + previousMCP,
		"a newer server may be slow to start":            `read -r ping; { echo "$ping"; echo "$first"; cat; } | ./serve ` + currentMCP,
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, "1", scripted(t, b, "read -r first; "+script).value("count", "{}"))
		})
	}
	t.Run("closing the sandbox ends a call and its server", func(t *testing.T) {
		s := scripted(t, b, "exec ./serve "+currentMCP)
		ended := make(chan error)
		go func() {
			_, err := s.send(s.request("hang", "{}"))
			ended <- err
		}()
		s.value("meet", "{}")
		b.closeSandbox()
		assert.ErrorIs(t, <-ended, effect.ErrGone)
		assert.NoDirExists(t, b.folder())
	})
}

// canned is an older server that answers its one call with the result in $RESULT, a format of printf.
const canned = `
	answer() { read -r _; printf '{"jsonrpc":"2.0","id":%s,'"$2"'}\n' "$1"; }
	answer 1 '"error":{"code":-32601,"message":"what?"}'
	answer 2 '"result":{"protocolVersion":"2024-11-05","capabilities":{"tools":{}}}'
	read -r _
	answer 3 '"result":'"$RESULT"
	cat > /dev/null`

func TestAnOddMCPResultIsMendedOrRefused(t *testing.T) {
	b := newBroker(t)
	giving := func(result string) mcpServer {
		s := scripted(t, b, canned)
		s.spec.Env = map[string]string{"RESULT": result}
		return s
	}
	assert.Equal(t, "[\"\ufffd\"]", giving(`{"structuredContent":["\377"]}`).value("tool", "{}"))
	assert.Equal(t, `""`, giving(`{"content":[{"type":"resource"}],"structuredContent":null}`).value("tool", "{}"))
	assert.Equal(t, `[{"name":"a","description":"","input_schema":{"type":"object"},"repeatable":false}]`,
		giving(`{"tools":[null,{"name":"a"},{},{"name":"a","inputSchema":{}}]}`).value("", "{}"))
	for _, result := range []string{
		`7`, `{"content":[null]}`, `{"content":[{"type":"smell"}]}`, `{"content":[{"type":"image","data":"?"}]}`,
		`{"structuredContent":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + `}`,
	} {
		s := giving(result)
		s.fails(s.request("tool", "{}"), "tool_failed", "its answer cannot be used")
	}
}

func TestABadStdioServerFailsWithItsCause(t *testing.T) {
	t.Parallel()
	b := newBroker(t, smallOutputs)
	for script, want := range map[string][]string{
		`echo no token >&2; exit 3`:            {"tool_failed", "exited with status 3. Its standard error ends with:\nno token"},
		`exec nosuch`:                          {"tool_failed", "no program in the sandbox", "nosuch: "},
		`echo Welcome; echo why >&2; cat`:      {"tool_failed", "standard output is not MCP", "Welcome", "why"},
		`echo '{"a":1}'; cat`:                  {"tool_failed", "standard output is not MCP"},
		`printf '\377' >&2; printf '{'`:        {"tool_failed", "exited with status 0"},
		`printf '"'; tr '\0' x < /dev/zero`:    {"too_large", "limits.step_output"},
		`yes ''`:                               {"too_large", "limits.step_output"},
		`yes '{"jsonrpc":"2.0","method":"x"}'`: {"too_large", "limits.step_output"},
		`seq 9999 | sed 's/.*/{"jsonrpc":"2.0","id":&,"method":"ping"}/'; sleep 600`: {"tool_failed", "flood of requests"},
	} {
		s := scripted(t, b, script)
		failure := s.fails(s.request("write", "{}"), want[0], want[1:]...)
		assert.NotContains(t, failure.GetError().GetMessage(), "taken effect", script)
		assert.False(t, failure.GetTransient(), script)
	}
	for _, script := range []string{"sleep 600", "yes >&2"} {
		s := scripted(t, b, script)
		assert.Less(t, len(s.fails(s.hurried("", "{}"), "timeout", "did not answer").GetError().GetMessage()), 2000)
	}
	s := scripted(t, b, "true")
	s.spec.Env = map[string]string{"A=B": ""}
	s.fails(s.request("", "{}"), "failed", "cannot be the name of a variable")
}
