package runtimes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

const applyPatch = "apply_patch"

// codexItem is a message, a thought or a tool call.
type codexItem struct {
	Type   string `json:"type"`
	ID     string `json:"id"`
	Status string `json:"status"`

	Text    string   `json:"text"`
	Summary []string `json:"summary"`
	Content []string `json:"content"`

	Command  string `json:"command"`
	Cwd      string `json:"cwd"`
	Output   string `json:"aggregatedOutput"`
	ExitCode int    `json:"exitCode"`

	Changes json.RawMessage `json:"changes"`
	Path    string          `json:"path"`

	Server    string          `json:"server"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Result    struct {
		Content []block `json:"content"`
	} `json:"result"`
	Error codexError `json:"error"`
}

// use returns the line for an item's start, which has no type unless the item is a tool call.
func (item *codexItem) use() Line {
	use := Line{Type: "tool_use", ID: item.ID}
	switch item.Type {
	case "commandExecution":
		use.Name, use.Input = "exec_command", raw(object{"command": item.Command, "cwd": item.Cwd})
	case "fileChange":
		use.Name, use.Input = applyPatch, raw(object{"changes": item.Changes})
	case "imageView":
		use.Name, use.Input = "view_image", raw(object{"path": item.Path})
	case "mcpToolCall":
		use.Name, use.Input = item.Server+"."+item.Tool, item.Arguments
	default:
		return Line{}
	}
	return use
}

// end returns the line for an item's end.
func (item *codexItem) end() Line {
	result := Line{Type: "tool_result", ID: item.ID, IsError: item.Status == "failed" || item.Status == "declined"}
	switch item.Type {
	case "agentMessage":
		return Line{Type: "text", Text: item.Text}
	case "reasoning":
		return Line{Type: "thinking", Text: cmp.Or(strings.Join(item.Summary, "\n\n"), strings.Join(item.Content, "\n\n"))}
	case "commandExecution":
		if result.Output = raw(item.Output); item.ExitCode != 0 {
			result.Output = raw(fmt.Sprintf("Exit code %d\n%s", item.ExitCode, item.Output))
		}
	case "fileChange", "imageView":
		result.Output = raw(item.Status)
	case "mcpToolCall":
		if result.Output = outputOf(item.Result.Content); item.Error.Message != "" {
			result.Output = raw(item.Error.Message)
		}
	default:
		return Line{}
	}
	return result
}
