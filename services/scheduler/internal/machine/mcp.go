package machine

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/pattern"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// listTools asks the agent's MCP servers for their tools. The first answer holds for the whole run,
// so that a model's tools do not change under it.
func (a *agent) listTools(t *transition) (waits bool, err *corev1.Error) {
	if a.definition.Runtime != nil {
		return false, nil
	}
	for _, grant := range a.definition.Grants {
		id := a.listID(grant.Server)
		if catalog, known := t.catalogs[grant.Server]; known && a.step.call(id) == nil {
			if err := a.checkNames(grant, namesOf(catalog)); err != nil {
				return false, err
			}
			continue
		}
		done := a.errand(t, id, forList, grant.Server.List, jsontext.Object())
		if err := done.blame("listing the tools of the MCP server " + grant.Server.Name); err != nil {
			return false, err
		}
		waits = true
	}
	return waits, nil
}

// checkNames finds what registration could not: a misspelt tool, which in `require_approval` would
// leave the real one ungated.
func (a *agent) checkNames(grant workflow.Grant, listed []string) *corev1.Error {
	// A server may well offer nothing that a pattern of `tools` matches.
	named := slices.DeleteFunc(slices.Clone(grant.Patterns), func(name string) bool { return strings.Contains(name, "*") })
	for _, name := range slices.Concat(named, a.definition.RequireApproval, []string{a.definition.Stop.Tool}) {
		if strings.HasPrefix(name, grant.Server.Name+".") && !slices.ContainsFunc(listed, func(tool string) bool { return pattern.Match(name, tool) }) {
			return fault.Workflow(fault.ToolFailed, "the MCP server %s has no tool %q; %s", grant.Server.Name, name, yamldoc.Hint(name, listed))
		}
	}
	return nil
}

func (a *agent) listID(server *workflow.Server) string {
	return a.callID(forList + "/" + server.Name)
}

// listedTool is a tool as the broker lists it.
type listedTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	Repeatable  bool            `json:"repeatable"`
}

// foldCatalog keeps the result of an errand, if that was a listing.
func (a *agent) foldCatalog(s *State, id, result string) {
	for _, grant := range a.definition.Grants {
		server := grant.Server
		if _, known := s.catalogs[server]; known || id != a.listID(server) {
			continue
		}
		var tools []*workflow.Tool
		for _, listed := range decoded[[]listedTool](result) {
			tools = append(tools, &workflow.Tool{
				Name: server.Name + "." + listed.Name, Description: listed.Description, Input: schema.Lenient(string(listed.InputSchema)),
				Server: server, Remote: listed.Name, Repeatable: listed.Repeatable, OnInterrupt: server.OnInterrupt,
			})
		}
		put(&s.catalogs, server, tools)
	}
}

func mcpCall(tool *workflow.Tool, key string) *brokerv1.ToolCall_Mcp {
	server := tool.Server
	return &brokerv1.ToolCall_Mcp{Mcp: &brokerv1.McpCall{
		Server: &brokerv1.McpServer{Name: server.Name, Command: server.Command, Env: server.Env, Url: server.URL, Headers: server.Headers},
		Tool:   tool.Remote, IdempotencyKey: key,
	}}
}
