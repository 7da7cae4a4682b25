package mcp

import (
	"context"
	"encoding/json"
	"fmt"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
)

// mostTools bounds a server's tools, and the pages that list them.
const mostTools = 1000

// listedTool is a tool as the scheduler gets it.
type listedTool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	Repeatable  bool            `json:"repeatable"`
}

func (a *attempt) listing(ctx context.Context, s *session) (result, error) {
	tools, err := a.listTools(ctx, s)
	if err != nil {
		return result{}, err
	}
	value, err := jsontext.Compact(jsontext.Of(tools))
	return result{value: a.scrubber.JSON(value)}, err
}

// listTools keeps the first tool of each name.
func (a *attempt) listTools(ctx context.Context, s *session) ([]listedTool, error) {
	tools := []listedTool{}
	if offered := s.client.InitializeResult().Capabilities; offered != nil && offered.Tools == nil {
		return tools, nil
	}
	taken := map[string]bool{"": true}
	cursor, size := "", 0
	for range mostTools {
		page, err := s.client.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, err
		}
		for _, tool := range page.Tools {
			if !taken[tool.Name] {
				tools, taken[tool.Name] = append(tools, describeTool(tool)), true
			}
		}
		if size += len(exchangeOf(ctx).state().result); size > int(a.Limit) {
			return nil, tooLarge(a.Limit)
		} else if len(tools) > mostTools {
			break
		} else if cursor = page.NextCursor; cursor == "" {
			return tools, nil
		}
	}
	return nil, serverError{fault.TooLarge, fmt.Errorf("its list is over the limit of %d tools or pages", mostTools)}
}

func describeTool(tool *sdk.Tool) listedTool {
	schema, _ := tool.InputSchema.(json.RawMessage)
	if len(schema) == 0 || schema[0] != '{' {
		schema = json.RawMessage(`{"type":"object"}`)
	}
	hints := tool.Annotations
	return listedTool{tool.Name, tool.Description, schema, hints != nil && (hints.ReadOnlyHint || hints.IdempotentHint)}
}
