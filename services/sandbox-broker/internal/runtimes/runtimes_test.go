package runtimes

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/delta"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/dialogue"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/modelport"
)

// scheduler is the run's end of a dialogue.
type scheduler struct {
	brokerv1.CommandService_ConverseServer

	t       *testing.T
	remarks chan *brokerv1.ConverseResponse
	replies chan *brokerv1.ConverseRequest
}

func (s *scheduler) Context() context.Context { return s.t.Context() }

func (s *scheduler) Send(remark *brokerv1.ConverseResponse) error {
	s.remarks <- remark
	return nil
}

func (s *scheduler) Recv() (*brokerv1.ConverseRequest, error) {
	select {
	case reply := <-s.replies:
		return reply, nil
	case <-s.t.Context().Done():
		return nil, io.EOF
	}
}

// play runs an adapter against a scene, and returns the result or the error. Each line of the scene starts with a word:
//
//	script TEXT  the command has this in it
//	writes LINE  the program writes this
//	reads TEXT   the program's next line of input has this in it
//	tells LINE   the run's next remark is this
//	reply LINE   the run answers that remark
//	logs TEXT    the program writes this to standard error, and exits with 1
func play(t *testing.T, runtime string, task Task, scene string) string {
	t.Parallel()
	var hub dialogue.Hub
	run := &scheduler{t: t, remarks: make(chan *brokerv1.ConverseResponse, 100), replies: make(chan *brokerv1.ConverseRequest, 100)}
	ticket := &effectv1.Ticket{Tenant: "acme", RunId: "run_1"}
	lines, leave := hub.Join(ticket)
	defer leave()
	run.replies <- &brokerv1.ConverseRequest{Ticket: ticket}
	go func() { _ = hub.Serve(run) }()
	live := delta.NewPublisher(meshtest.New(t).Node().JetStream.Conn(), ticket)
	defer live.Close()

	var stderr bytes.Buffer
	rest := strings.Split(strings.TrimSpace(scene), "\n")
	exit, err := Run(t.Context(), &dialogue.Talk{
		Dialogue: lines, Command: driver.Command{Dir: "repo", Stderr: &stderr}, Live: live, Limit: units.MiB, Meter: new(modelport.Meter),
		Save: func(context.Context) (*eventv1.SandboxCheckpoint, error) { return &eventv1.SandboxCheckpoint{}, nil },
		Run: func(_ context.Context, command driver.Command) (*brokerv1.Exit, error) {
			return run.act(command, &rest)
		},
	}, &brokerv1.Command{Stdin: raw(task), Dialogue: &brokerv1.Dialogue{Runtime: runtime}})
	assert.Empty(t, rest)
	if err != nil {
		return err.Error()
	}
	return exit.GetResult().GetText() + stderr.String()
}

// act plays one process, which ends with the scene or when its output is refused.
func (s *scheduler) act(command driver.Command, scene *[]string) (*brokerv1.Exit, error) {
	input := bufio.NewReader(command.Stdin)
	var remark *brokerv1.ConverseResponse
	for len(*scene) > 0 {
		verb, text, _ := strings.Cut((*scene)[0], " ")
		switch *scene = (*scene)[1:]; verb {
		case "script":
			require.Contains(s.t, command.Script, text)
		case "writes":
			require.True(s.t, json.Valid([]byte(text)), text)
			if _, err := io.WriteString(command.Stdout, text+"\n"); err != nil {
				return nil, err
			}
		case "reads":
			line, _ := input.ReadString('\n')
			require.Contains(s.t, line, text)
		case "tells":
			remark = <-s.remarks
			require.JSONEq(s.t, text, remark.GetLine())
		case "reply":
			s.replies <- &brokerv1.ConverseRequest{Number: remark.GetNumber(), Reply: text}
		default:
			require.Equal(s.t, "logs", verb)
			_, err := io.WriteString(command.Stderr, text)
			return &brokerv1.Exit{Code: 1}, err
		}
	}
	return &brokerv1.Exit{}, nil
}

var (
	withNotes = Task{Prompt: "Go.", System: "Be brief.", Model: "m", MaxTurns: 7, MCP: map[string]Server{"notes": {Command: []string{"./notes", "it's"}}}}
	resuming  = Task{Prompt: "More.", Session: "old/e3b0c44298fc1c14", History: []Message{{"user", "Go."}, {"assistant", "Gone."}}}
)

const completed = `{"files_changed":null}`

func TestAProgramThatDiesIsQuoted(t *testing.T) {
	assert.Equal(t, "Out of memory.", play(t, "codex", withNotes, "logs Out of memory."))
}
