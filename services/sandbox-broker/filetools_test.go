package sandboxbroker

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/drivertest"
)

const modelLimit = 200

type fileArguments = map[string]any

func (b *broker) fileCall(tool string, arguments fileArguments) *brokerv1.CallToolRequest {
	return &brokerv1.CallToolRequest{Ticket: b.request("").GetTicket(), Call: &brokerv1.ToolCall{
		Sandbox: b.sandbox, Tool: &brokerv1.ToolCall_File{File: tool}, Arguments: &corev1.Json{Text: jsontext.Of(arguments)},
		Timeout: durationpb.New(time.Minute), ModelLimit: modelLimit,
	}}
}

// fileReply may be called from any goroutine.
func (b *broker) fileReply(request *brokerv1.CallToolRequest) *brokerv1.CallToolResponse {
	reply, err := brokerv1.NewToolServiceClient(b.conn).CallTool(b.AsService(b.t.Context()), request)
	assert.NoError(b.t, err)
	return reply
}

func (b *broker) fileTool(tool string, arguments fileArguments) *brokerv1.CallToolResponse {
	b.t.Helper()
	reply := b.fileReply(b.fileCall(tool, arguments))
	assert.Nil(b.t, reply.GetFailure())
	return reply
}

func (b *broker) readFile(arguments fileArguments) (text string) {
	b.t.Helper()
	require.NoError(b.t, json.Unmarshal([]byte(b.fileTool("read_file", arguments).GetValue().GetText()), &text))
	return text
}

func (b *broker) mistaken(tool string, arguments fileArguments, message string) {
	b.t.Helper()
	failure := b.fileReply(b.fileCall(tool, arguments)).GetFailure()
	assert.True(b.t, failure.GetToolError(), "%v: %v", arguments, failure)
	assert.Equal(b.t, "workflow", failure.GetError().GetKind())
	assert.Contains(b.t, failure.GetError().GetMessage(), message)
}

func (b *broker) onlyAttachment(reply *brokerv1.CallToolResponse) string {
	b.t.Helper()
	require.Len(b.t, reply.GetAttachments(), 1, "%v", reply)
	file, content, err := b.download(reply.GetAttachments()[0].GetId())
	require.NoError(b.t, err)
	return fmt.Sprintf("%s %s %q", file.GetName(), file.GetMimeType(), content)
}

func TestFileTools(t *testing.T) {
	for _, driver := range hostDrivers {
		for name, test := range fileToolTests {
			t.Run(driver+"/"+name, func(t *testing.T) {
				if driver == config.NativeDriver {
					drivertest.NeedNative(t)
				}
				test(t, newBroker(t, func(n *node.Node) {
					n.Config.Sandboxes.Default, n.Config.Sandboxes.AllowLocal, n.Config.Limits.StepOutput = driver, true, 100*units.KiB
				}))
			})
		}
	}
}

var fileToolTests = map[string]func(*testing.T, *broker){
	"a long text comes in parts that fit and join": func(t *testing.T, b *broker) {
		text := strings.Repeat("aé日😀\"\n", 70)
		b.fileTool("write_file", fileArguments{"path": "-new folder/$(a) 'b'.txt", "content": text})
		note := regexp.MustCompile(`\n\[Bytes \d+ to \d+ of 840. .* offset (\d+).\]$`)
		joined, offset := "", 0
		for range len(text) {
			part := b.readFile(fileArguments{"path": "/workspace/-new folder/$(a) 'b'.txt", "offset": offset})
			require.LessOrEqual(t, len(part), modelLimit)
			joined += note.ReplaceAllString(part, "")
			next := note.FindStringSubmatch(part)
			if next == nil {
				break
			}
			offset, _ = strconv.Atoi(next[1])
		}
		assert.Equal(t, text, joined)
		assert.Regexp(t, `^日\n\[Bytes 3 to 6 `, b.readFile(fileArguments{"path": "-new folder/$(a) 'b'.txt", "offset": 2, "limit": 1}))
	},
	"a step gets the bare text": func(t *testing.T, b *broker) {
		b.sh("seq 1000 > a; seq 100000 > b")
		request := b.fileCall("read_file", fileArguments{"path": "a"})
		request.Call.ModelLimit = 0
		assert.Equal(t, jsontext.Of(b.sh("cat a")), b.fileReply(request).GetValue().GetText())
		request = b.fileCall("read_file", fileArguments{"path": "b"})
		request.Call.ModelLimit = 0
		assert.Contains(t, b.fileReply(request).GetFailure().GetError().GetMessage(), "limits.step_output")
	},
	"what is no text is listed, attached or named": func(t *testing.T, b *broker) {
		b.sh(`mkdir -p d/e; : > d/.f; printf 'GIF89a!' > p.txt; printf '\0\1' > bin; printf 'caf\351!' > latin; mkfifo pipe; ln -s nowhere link; ln -s d/.f good`)
		assert.Equal(t, ".f\ne/\n", b.readFile(fileArguments{"path": "d"}))
		assert.Equal(t, "[The folder is empty.]", b.readFile(fileArguments{"path": "d/e"}))
		assert.Equal(t, "[The file is empty.]", b.readFile(fileArguments{"path": "good", "pATH": "latin", "Path": "latin"}))
		assert.Equal(t, "caf?!", b.readFile(fileArguments{"path": "latin"}))
		assert.Equal(t, `p.txt image/gif "GIF89a!"`, b.onlyAttachment(b.fileTool("read_file", fileArguments{"path": "p.txt"})))
		for path, message := range map[string]string{
			"bin": "binary file", "pipe": "FIFO", "/dev/zero": "device", "link": "leads nowhere", "none": "no such file", "bin/a": "no such file",
			"/mnt/output/a": "of its own", "a\x00": "NUL",
		} {
			b.mistaken("read_file", fileArguments{"path": path}, message)
			b.mistaken("edit_file", fileArguments{"path": path, "old": "a", "new": "b"}, message)
		}
		b.mistaken("read_file", fileArguments{"path": "latin", "offset": 1e30}, "past the end")
		for path, message := range map[string]string{"d": "folder", "pipe": "FIFO", "bin/a": "cannot write", "x/": "slash", "/mnt/files/a": "read-only"} {
			b.mistaken("write_file", fileArguments{"path": path, "content": ""}, message)
		}
	},
	"the output folder and saved results give attachments": func(t *testing.T, b *broker) {
		b.sandbox.Env = map[string]string{"PATH": "/nowhere", "FILE": "other"}
		for _, path := range []string{"/mnt/output/a.csv", "$RUNMESH_OUTPUT/a.csv"} {
			assert.Equal(t, `a.csv text/csv "1,2"`, b.onlyAttachment(b.fileTool("write_file", fileArguments{"path": path, "content": "1,2"})))
		}
		save := b.fileCall("", nil)
		save.Call.Sandbox, save.Call.Tool = nil, &brokerv1.ToolCall_Save{Save: &brokerv1.Save{Name: "r.json", Data: []byte("[1]")}}
		saved := b.fileReply(save)
		assert.Equal(t, `r.json application/json "[1]"`, b.onlyAttachment(saved))
		b.sandbox.Attachments = saved.GetAttachments()
		assert.Equal(t, "[1]", b.readFile(fileArguments{"path": "/mnt/files/r.json"}))
		assert.Empty(t, b.onDisk("mnt/exec/*"))
	},
	"an edit keeps line ends, modes and links": func(t *testing.T, b *broker) {
		b.sh(`printf 'a\r\nb\r\nb\r\n\377' > f; chmod 751 f; ln -s f link`)
		b.mistaken("edit_file", fileArguments{"path": "f", "old": "b", "new": "c"}, "2 times")
		b.mistaken("edit_file", fileArguments{"path": "f", "old": "z", "new": "c"}, "is not in")
		b.mistaken("edit_file", fileArguments{"path": "f", "old": "b", "new": strings.Repeat("c", 60<<10), "all": true}, "limits.step_output")
		b.fileTool("edit_file", fileArguments{"path": "link", "old": "a\nb", "new": "x\ny\nb"})
		reply := b.fileTool("edit_file", fileArguments{"path": "f", "old": "b", "new": "c", "all": true})
		assert.JSONEq(t, `{"path": "f", "size": 13, "replacements": 2}`, reply.GetValue().GetText())
		assert.Equal(t, "x\r\ny\r\nc\r\nc\r\n\xff-rwxr-x--xf\nlink\n", b.sh(`test -L link; cat f; ls -l f | head -c 10; ls -A`))
	},
	"edits at once lose nothing, and a repeated one is made once": func(t *testing.T, b *broker) {
		b.sh("echo a b c d e f > f")
		var requests []*brokerv1.CallToolRequest
		for word := range strings.FieldsSeq("a b c d e f") {
			requests = append(requests, b.fileCall("edit_file", fileArguments{"path": "f", "old": word, "new": word + "!"}))
		}
		// The last is cut off before it has done anything.
		for _, made := range [][]*brokerv1.CallToolRequest{requests[:5], requests} {
			b.stop()
			b.start()
			var all sync.WaitGroup
			for _, request := range made {
				request.Ticket.IssueTime = b.request("").GetTicket().GetIssueTime()
				all.Go(func() { assert.Contains(t, b.fileReply(request).GetValue().GetText(), `"replacements":1`) })
			}
			all.Wait()
			for _, request := range requests {
				request.Ticket.Call.Attempt++
			}
		}
		assert.Equal(t, "a! b! c! d! e! f!\n", b.sh("cat f"))
	},
}

func TestALinkNeverLeadsAFileToolToTheHost(t *testing.T) {
	drivertest.NeedNative(t)
	b, host := newBroker(t), filepath.Join(t.TempDir(), "host")
	require.NoError(t, os.WriteFile(host, []byte("host"), 0o666))
	b.sh(fmt.Sprintf("ln -s %q link; ln -s ../../../../../../..%[1]q climb", host))
	for _, path := range []string{"link", "climb", host} {
		b.mistaken("read_file", fileArguments{"path": path}, "cannot read")
	}
	b.fileTool("write_file", fileArguments{"path": host, "content": "inside"})
	b.fileTool("edit_file", fileArguments{"path": "climb", "old": "in", "new": "still in"})
	assert.Equal(t, "still inside", b.readFile(fileArguments{"path": "link"}))
	content, err := os.ReadFile(host)
	require.NoError(t, err)
	assert.Equal(t, "host", string(content))
}
