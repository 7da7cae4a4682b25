package main

import (
	"bufio"
	"bytes"
	"errors"
	"image"
	"image/png"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/pkg/client"
	sandboxbroker "github.com/runmesh/runmesh/services/sandbox-broker"
)

// xev prints every event that its window gets. The window covers the screen's top left.
const xev = "stdbuf -oL xev -geometry 600x500+0+0 -bw 0 -event mouse -event keyboard -event expose"

func TestDesktop(t *testing.T) {
	native, _ := sandboxbroker.Diagnose(t.Context(), t.TempDir())
	for _, program := range []string{"Xvfb", "xdotool", "xev"} {
		if _, err := os.Stat("/usr/bin/" + program); err != nil || !native {
			require.Empty(t, os.Getenv("CI"), "the test needs a native sandbox and /usr/bin/%s", program)
			t.Skipf("the test needs a native sandbox and /usr/bin/%s", program)
		}
	}
	f := newFiling(t)
	t.Run("a program gets what the API does", f.desktopAPI)
	t.Run("a program gets what a model does, in order", f.computerTool)
}

var (
	buttonEvent = regexp.MustCompile(`(?s)^Button(Press|Release) .*root:\((\d+,\d+)\).* button (\d)`)
	keyEvent    = regexp.MustCompile(`(?s)^KeyPress .*state (0x\w+), keycode \d+ \(keysym \w+, (\w+)\)`)
	modifierKey = regexp.MustCompile(`^(Shift|Control|ISO_Level3)_`)
)

// heard reads xev's output up to the key Escape.
func heard(output io.Reader, exposed func()) (events []string) {
	var paragraph string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if paragraph += lines.Text(); lines.Text() == "" {
			paragraph = ""
		} else if strings.HasPrefix(lines.Text(), "Expose") {
			exposed()
		} else if match := buttonEvent.FindStringSubmatch(paragraph); match != nil {
			events, paragraph = append(events, strings.ToLower(match[1])+" "+match[3]+" at "+match[2]), ""
		} else if match := keyEvent.FindStringSubmatch(paragraph); match != nil {
			switch paragraph = ""; {
			case match[2] == "Escape":
				return events
			case match[1] == "0x4":
				events = append(events, "ctrl+"+match[2])
			case !modifierKey.MatchString(match[2]):
				events = append(events, match[2])
			}
		}
	}
	return events
}

func (f *filing) desktopAPI(t *testing.T) {
	s := f.sandbox(t, &sandboxv1.CreateSandboxRequest{Desktop: true})
	process, err := s.Start(f.ctx, client.Command{Script: xev})
	require.NoError(t, err)
	output, printed := io.Pipe()
	defer output.Close()
	go func() {
		_, err := s.Attach(f.ctx, process, printed, printed, nil)
		printed.CloseWithError(err)
	}()
	shown, got := make(chan struct{}), make(chan []string, 1)
	go func() { got <- heard(output, sync.OnceFunc(func() { close(shown) })) }()
	select {
	case <-shown:
	case <-got:
		require.Fail(t, "xev ended before it showed a window")
	}

	d := s.Desktop()
	require.NoError(t, errors.Join(
		d.Click(f.ctx, image.Pt(100, 101), sandboxv1.MouseButton_MOUSE_BUTTON_LEFT, 2),
		d.Click(f.ctx, image.Pt(200, 201), sandboxv1.MouseButton_MOUSE_BUTTON_MIDDLE, 1),
		d.Click(f.ctx, image.Pt(300, 301), sandboxv1.MouseButton_MOUSE_BUTTON_RIGHT, 1),
		d.Scroll(f.ctx, image.Pt(310, 311), sandboxv1.ScrollDirection_SCROLL_DIRECTION_DOWN, 1),
		d.Drag(f.ctx, image.Pt(100, 200), image.Pt(400, 450)),
		d.Move(f.ctx, image.Pt(123, 234)),
		d.Type(f.ctx, "Hé $;\n"),
		d.Press(f.ctx, "ctrl+s"),
		d.Press(f.ctx, "Escape"),
	))
	assert.Equal(t, []string{
		"press 1 at 100,101", "release 1 at 100,101", "press 1 at 100,101", "release 1 at 100,101",
		"press 2 at 200,201", "release 2 at 200,201", "press 3 at 300,301", "release 3 at 300,301",
		"press 5 at 310,311", "release 5 at 310,311", "press 1 at 100,200", "release 1 at 400,450",
		"H", "eacute", "space", "dollar", "semicolon", "Return", "ctrl+s",
	}, <-got)

	state, err := d.Describe(f.ctx)
	require.NoError(t, err)
	assert.Equal(t, []int32{1024, 768, 123, 234}, []int32{state.GetWidth(), state.GetHeight(), state.GetCursor().GetX(), state.GetCursor().GetY()})
	_, file := f.rest(t, "GET", "/v1/sandboxes/"+s.ID+"/desktop:screenshot", "")
	picture, err := png.Decode(bytes.NewReader([]byte(file)))
	require.NoError(t, err)
	inside, _, _, _ := picture.At(500, 400).RGBA()
	outside, _, _, _ := picture.At(900, 700).RGBA()
	assert.Equal(t, []uint32{0xffff, 0}, []uint32{inside, outside}, "xev's window is white, on a black screen")
	assert.Equal(t, codes.InvalidArgument, status.Code(d.Move(f.ctx, image.Pt(1024, 0))))
	assert.Equal(t, codes.InvalidArgument, status.Code(d.Press(f.ctx, "a; reboot")))
}

func (f *filing) computerTool(t *testing.T) {
	f.models.Store("user", func(turn int, request string) map[string]any {
		if turn > 0 {
			assert.Contains(t, request, "data:image/png;base64,")
			return lastWord
		}
		return toolCalls(
			"computer", `{"action": "left_click", "x": 150, "y": 160}`, "computer", `{"action": "type", "text": "ok"}`,
			"computer", `{"action": "key", "key": "Escape"}`, "computer", `{"action": "screenshot"}`)
	})
	var events string
	f.finish(t, `
sandbox: {desktop: true}
agents: {user: {model: p/user, tools: [computer]}}
steps:
  - {id: open, run: "`+xev+` > events & until grep -qs Expose events; do sleep 0.02; done"}
  - {id: use, agent: user, prompt: Use it.}
  - {id: read, run: "until grep -q Escape events; do sleep 0.02; done; cat events", timeout: 30s}
output: ${{ steps.read.stdout }}`, &events)
	assert.Equal(t, []string{"press 1 at 150,160", "release 1 at 150,160", "o", "k"}, heard(strings.NewReader(events), func() {}))
}
