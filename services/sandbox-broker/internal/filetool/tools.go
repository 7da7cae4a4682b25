// Package filetool reads and writes the files of runs' sandboxes, for models and for workers.
package filetool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
)

// Tools carries out `save`, read_file, write_file and edit_file.
type Tools struct {
	Runner *command.Runner
	Files  *files.Store
	// Limit bounds a text that is held whole: one that is edited, or read for no model.
	Limit units.Size
}

// call is one attempt at a call.
type call struct {
	*Tools
	*brokerv1.ToolCall
	ticket *effectv1.Ticket
	run    driver.ID

	arguments struct {
		Path, Content, Old, New string
		All                     bool
		// A schema's integer may be written 1.0 or 1e3.
		Offset, Limit float64
	}
	file file
	// attachments come with the result.
	attachments []*corev1.File
	trace       command.Trace
}

var tools = map[string]func(*call, context.Context) (result any, err error){
	"read_file": (*call).read, "write_file": (*call).write, "edit_file": (*call).edit,
}

// Call makes one attempt at a call. An error means that the outcome is unknown.
func (t *Tools) Call(ctx context.Context, request *brokerv1.CallToolRequest) (*brokerv1.CallToolResponse, error) {
	ticket := request.GetTicket()
	c := &call{Tools: t, ToolCall: request.GetCall(), ticket: ticket, run: command.IDOf(ticket.GetTenant(), ticket.GetRunId(), request.GetCall().GetSandbox().GetName())}
	result, err := c.perform(ctx)
	reply := &brokerv1.CallToolResponse{Checkpoint: c.trace.Checkpoint, Refusals: c.trace.Refusals}
	if err == nil {
		reply.Result, reply.Attachments = &brokerv1.CallToolResponse_Value{Value: &corev1.Json{Text: jsontext.Of(result)}}, c.attachments
		return reply, nil
	}
	var failure *effectv1.Failure
	switch {
	case errors.Is(err, errTimeout):
		failure = &effectv1.Failure{Error: fault.Workflow(fault.Timeout, "%v of %s", errTimeout, c.GetTimeout().AsDuration())}
	case errors.As(err, new(mistake)), errors.As(err, new(files.InvalidError)):
		failure = &effectv1.Failure{Error: fault.Workflow(fault.ToolFailed, "%v", err), ToolError: true}
	default:
		if failure, err = t.Runner.Failure(ctx, c.run, err); err != nil {
			return nil, err
		}
	}
	reply.Result = &brokerv1.CallToolResponse_Failure{Failure: failure}
	return reply, nil
}

var errTimeout = errors.New("the call did not end within its time-out")

func (c *call) perform(ctx context.Context) (result any, err error) {
	if save := c.GetSave(); save != nil {
		return nil, c.attach(ctx, func() (*corev1.File, error) {
			return c.Files.Put(ctx, c.run.Tenant, save.GetName(), "", bytes.NewReader(save.GetData()))
		})
	}
	tool := tools[c.GetFile()]
	if tool == nil {
		return nil, fmt.Errorf("there is no file tool %.80q; run the same version of every service", c.GetFile())
	}
	if err := c.decode(); err != nil {
		return nil, mistakef("the arguments do not fit the tool: %v", err)
	}
	work := func(session *command.Session) (err error) {
		if c.file, err = fileAt(session, c.arguments.Path); err != nil {
			return err
		}
		// As for a command, the time that attachments take to arrive does not count.
		ctx, cancel := context.WithTimeoutCause(ctx, c.GetTimeout().AsDuration(), errTimeout)
		defer cancel()
		if result, err = tool(c, ctx); err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
	if c.GetFile() == "read_file" {
		err = c.Runner.Use(ctx, c.run, c.GetSandbox(), work)
	} else {
		c.trace, err = c.Runner.Change(ctx, c.run, c.GetSandbox(), work)
	}
	return result, err
}

// decode matches keys exactly. encoding/json would let "Path" stand in for the "path" that was checked
// by a schema, a hook or a person.
func (c *call) decode() error {
	var given map[string]json.RawMessage
	err := json.Unmarshal([]byte(c.GetArguments().GetText()), &given)
	a := &c.arguments
	for key, into := range map[string]any{"path": &a.Path, "content": &a.Content, "old": &a.Old, "new": &a.New, "all": &a.All, "offset": &a.Offset, "limit": &a.Limit} {
		if value, found := given[key]; found {
			err = errors.Join(err, json.Unmarshal(value, into))
		}
	}
	return err
}

func (c *call) attach(ctx context.Context, put func() (*corev1.File, error)) error {
	return c.Runner.UntilStored(ctx, c.run, func() error {
		stored, err := put()
		c.attachments = []*corev1.File{stored}
		return err
	})
}

// written is the result of write_file and edit_file.
type written struct {
	Path         string `json:"path"`
	Size         int    `json:"size"`
	Replacements int    `json:"replacements,omitempty"`
	// Attachments are here too so that a `tool` step can pass them on.
	Attachments []attachment `json:"attachments,omitempty"`
}

type attachment struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	MimeType string `json:"mimeType"`
	Size     int64  `json:"size"`
}

func (c *call) write(ctx context.Context) (result any, err error) {
	err = c.file.session.Alone(ctx, func() error {
		result, err = c.replace(ctx, c.arguments.Content)
		return err
	})
	return result, err
}

func (c *call) replace(ctx context.Context, content string) (result written, err error) {
	result = written{Path: c.file.path, Size: len(content)}
	c.attachments, err = c.file.write(ctx, strings.NewReader(content))
	for _, file := range c.attachments {
		result.Attachments = append(result.Attachments, attachment{file.GetId(), file.GetName(), file.GetMimeType(), file.GetSize()})
	}
	return result, err
}
