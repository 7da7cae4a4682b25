package sandboxbroker

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
)

func TestCommands(t *testing.T) {
	for _, name := range hostDrivers {
		t.Run(name, func(t *testing.T) {
			if name == config.NativeDriver {
				drivertest.NeedNative(t)
			}
			for about, test := range commandCases {
				t.Run(about, func(t *testing.T) {
					test(t, newBroker(t, func(n *node.Node) {
						n.Config.Sandboxes.Default, n.Config.Sandboxes.AllowLocal = name, name == config.LocalDriver
						n.Config.Limits.StepOutput, n.Config.Limits.File = 100*units.KiB, units.MiB
						n.Config.DrainTimeout, n.Config.Sandboxes.Native.Pool = 0, 0
					}))
				})
			}
		})
	}
}

var commandCases = map[string]func(*testing.T, *broker){
	"a command gets its variables, folder and input": func(t *testing.T, b *broker) {
		b.sh("mkdir sub")
		b.sandbox.Env = map[string]string{"A": "run", "B": "run"}
		request := b.request(`echo $A $B ${PWD##*/}; wc -c >&2; exit 3`)
		request.Command.Env, request.Command.Cwd = map[string]string{"B": "step"}, "sub"
		request.Command.Stdin = make([]byte, b.Config.Limits.Request())
		exit := b.exit(request)
		assert.Equal(t, "run step sub\n", string(exit.GetStdout()))
		assert.Equal(t, fmt.Sprint(len(request.Command.Stdin)), strings.TrimSpace(string(exit.GetStderr())))
		assert.EqualValues(t, 3, exit.GetCode())
	},
	"an attempt runs once, however often it is asked for": func(t *testing.T, b *broker) {
		request := b.request("echo once >> marks; cat marks")
		for range 2 {
			assert.Equal(t, "once\n", string(b.exit(request).GetStdout()))
		}
	},
	"a run's first commands can come at once": func(t *testing.T, b *broker) {
		var all sync.WaitGroup
		for i := range 8 {
			all.Go(func() {
				reply, err := b.send(b.request(fmt.Sprintf(`touch %d "$RUNMESH_OUTPUT/%[1]d"`, i)))
				if assert.NoError(t, err) && assert.Len(t, reply.GetExit().GetAttachments(), 1, "%v", reply) {
					assert.Equal(t, fmt.Sprint(i), reply.GetExit().GetAttachments()[0].GetName())
				}
			})
		}
		all.Wait()
		assert.Len(t, strings.Fields(b.sh("ls")), 8)
	},
	"output is live, and a release kills only what still runs": func(t *testing.T, b *broker) {
		finished := b.request("mkfifo ask answer; cat ask > answer &")
		b.exit(finished)
		b.release(finished)
		running := b.request("printf early; sleep 600")
		live, ended := b.begin(running)
		assert.Equal(t, "early", live)
		b.release(running)
		assert.Equal(t, codes.NotFound, status.Code(<-ended))
		assert.Equal(t, "alive\n", b.sh("cat answer & echo alive > ask; wait"))
	},
	"the author's mistakes are named": func(_ *testing.T, b *broker) {
		slow, missing := b.request("sleep 600"), b.request("")
		slow.Command.Timeout, missing.Command.Interpreter = durationpb.New(20*time.Millisecond), []string{"nosuch"}
		b.fails(slow, "workflow timeout", "20ms")
		b.fails(missing, "workflow failed", `"nosuch"`)
		b.fails(b.request("yes"), "workflow too_large", "100 KiB (limits.step_output)")
		b.sh("head -c 51200 /dev/zero; head -c 51200 /dev/zero >&2")
		b.fails(b.request("head -c 51200 /dev/zero; head -c 51201 /dev/zero >&2"), "workflow too_large", "limits.step_output")
	},
	"attachments are fetched once": func(t *testing.T, b *broker) {
		file, err := b.upload("in put.csv", "", []byte("1,2\n"))
		require.NoError(t, err)
		b.sandbox.Attachments = []*corev1.File{file, file}
		assert.Equal(t, "1,2\n", b.sh(`cat "$RUNMESH_FILES"/*`))

		stream, err := b.JetStream.Stream(t.Context(), "OBJ_"+topology.FilesBucket)
		require.NoError(t, err)
		require.NoError(t, stream.Purge(t.Context()))
		b.stop()
		b.start()
		assert.Equal(t, "1,2\n", b.sh(`cat "$RUNMESH_FILES"/*`))
	},
	"an attachment that cannot be placed is named": func(t *testing.T, b *broker) {
		file, err := b.upload("a", "", nil)
		require.NoError(t, err)
		b.sandbox.Attachments = []*corev1.File{file, {Id: "other", Name: "a"}}
		b.fails(b.request(""), "workflow failed", `two attachments are named "a"`)
		b.sandbox.Attachments = []*corev1.File{{Id: file.GetId(), Name: "../a"}}
		b.fails(b.request(""), "workflow failed", "cannot be a file's name")
		b.sandbox.Attachments = []*corev1.File{{Id: "lost", Name: "b"}}
		b.fails(b.request(""), "workflow failed", `"b" is left out of /mnt/files: there is no such file`)
		b.stop()
		b.start()
		assert.Equal(t, "a\n", b.sh(`ls "$RUNMESH_FILES"`))
	},
	"attachments are added as the store has them": func(t *testing.T, b *broker) {
		file, err := b.upload("a", "", []byte("1"))
		require.NoError(t, err)
		b.sandbox.Attachments = []*corev1.File{file}
		b.sh("")
		b.sandbox.Attachments = append(b.sandbox.Attachments, &corev1.File{Id: "lost", Name: "b"}, &corev1.File{Id: file.GetId(), Name: "c", Size: 1 << 50})
		b.fails(b.request(""), "workflow failed", "no such file")
		assert.Equal(t, "11", b.sh(`cat "$RUNMESH_FILES"/*`))

		foreign := b.request("")
		foreign.Ticket.Tenant, foreign.Sandbox = "other", &brokerv1.Sandbox{Attachments: []*corev1.File{file}}
		b.fails(foreign, "workflow failed", "no such file")
		_, err = brokerv1.NewCommandServiceClient(b.conn).CloseSandbox(b.AsService(t.Context()), &brokerv1.CloseSandboxRequest{Tenant: "other", RunId: runID})
		require.NoError(t, err)
	},
	"regular files in the output folder become attachments": func(t *testing.T, b *broker) {
		exit := b.exit(b.request(`cd "$RUNMESH_OUTPUT"; mkdir sub; echo 1,2 > sub/a.csv; : > sub_a.csv; : > z; ln -s /etc/passwd link; exit 1`))
		var got []string
		for _, file := range exit.GetAttachments() {
			_, content, err := b.download(file.GetId())
			require.NoError(t, err)
			got = append(got, fmt.Sprintf("%s %s %q", file.GetName(), file.GetMimeType(), content))
		}
		assert.Equal(t, []string{`sub_a-2.csv text/csv "1,2\n"`, `sub_a.csv text/csv ""`, `z text/plain ""`}, got)
		assert.Empty(t, b.exit(b.request("true")).GetAttachments())
		assert.Empty(t, b.onDisk("mnt/exec/*"))
	},
	"too large an output stores nothing": func(t *testing.T, b *broker) {
		b.fails(b.request(`cd "$RUNMESH_OUTPUT"; echo > a; head -c 1048577 /dev/zero > b`), "workflow too_large", `"b" is over the limit of 1 MiB (limits.file)`)
		b.fails(b.request(`cd "$RUNMESH_OUTPUT"; touch $(seq 1001)`), "workflow too_large", "limit is 1000")
		assert.Zero(t, b.storedMessages())
	},
	"a restart interrupts commands and keeps files": func(t *testing.T, b *broker) {
		b.sh("echo kept > file")
		b.sandbox.Used = true
		_, ended := b.begin(b.request("echo ready; sleep 600"))
		b.stop()
		assert.Error(t, <-ended)
		b.start()
		assert.Equal(t, "kept\n", b.sh("cat file"))

		b.stop()
		require.NoError(t, os.Rename(b.onDisk("")[0], filepath.Join(b.node.DataDir, "moved")))
		b.start()
		b.fails(b.request("true"), "engine failed", "files that this sandbox-broker does not have")
		require.NoError(t, os.Rename(filepath.Join(b.node.DataDir, "moved"), b.folder()))
	},
	"closing ends commands and leaves nothing": func(t *testing.T, b *broker) {
		b.closeSandbox()
		before := goleak.IgnoreCurrent()
		b.sh("sleep 600 & mkdir -p a/b; chmod 000 a/b a")
		_, ended := b.begin(b.request("echo ready; sleep 600"))
		b.closeSandbox()
		b.closeSandbox()
		assert.Equal(t, codes.NotFound, status.Code(<-ended))
		assert.Empty(t, b.onDisk(""))
		assert.Eventually(t, func() bool { return goleak.Find(before) == nil }, time.Minute, time.Millisecond)
	},
}

func (b *broker) folder() string {
	return filepath.Join(b.node.DataDir, "sandboxes", b.Config.Sandboxes.Default, "default", runID)
}

// onDisk returns what matches a pattern in the folder of the run's sandbox.
func (b *broker) onDisk(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(b.folder(), pattern))
	require.NoError(b.t, err)
	return paths
}

func TestADriverIsUsedOnlyByTheOperatorsChoice(t *testing.T) {
	b := newBroker(t)
	b.sandbox.Provider = "local"
	b.fails(b.request("true"), "workflow failed", "sandboxes.allow_local")
	b.sandbox.Provider = "nativ"
	b.fails(b.request("true"), "workflow failed", `did you mean "native"?`)

	for text, message := range map[string]string{
		"sandboxes: {default: locl}":  `1:22: unknown sandbox driver "locl"; did you mean "local"?`,
		"sandboxes: {default: local}": "allow_local: true",
	} {
		path := filepath.Join(t.TempDir(), config.DefaultFile)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := config.Load(path)
		assert.ErrorContains(t, err, message)
	}
}
