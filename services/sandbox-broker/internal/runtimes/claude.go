package runtimes

import (
	"cmp"
	"encoding/json"
	"strings"
)

// claudeCode drives Claude Code over stream-json, as the types of @anthropic-ai/claude-agent-sdk describe it.
type claudeCode struct{}

// claudeLine has the fields of every line that matters.
type claudeLine struct {
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
	// Parent and Agent are set on the lines of a sub-agent, whose calls may have the ids of another's.
	Parent string `json:"parent_tool_use_id"`
	Agent  string `json:"agent_id"`

	Session string `json:"session_id"`
	Servers []struct {
		Name   string `json:"name"`
		Status string `json:"status"`
	} `json:"mcp_servers"`

	Event struct {
		Type  string `json:"type"`
		Delta struct {
			Text     string `json:"text"`
			Thinking string `json:"thinking"`
		} `json:"delta"`
	} `json:"event"`

	Message struct {
		Content []claudeBlock `json:"content"`
	} `json:"message"`
	// Error marks a message that only words a failure.
	Error json.RawMessage `json:"error"`
	// Tools has the names that MCP servers gave the tools which a message calls.
	Tools []struct {
		ID   string `json:"id"`
		Name string `json:"tool_name"`
	} `json:"tool_use_meta"`

	RequestID string `json:"request_id"`
	Request   struct {
		Subtype string          `json:"subtype"`
		Agent   string          `json:"agent_id"`
		ID      string          `json:"tool_use_id"`
		Name    string          `json:"tool_name"`
		Input   json.RawMessage `json:"input"`
	} `json:"request"`
	Response struct {
		Error string `json:"error"`
	} `json:"response"`

	IsError bool     `json:"is_error"`
	Result  string   `json:"result"`
	Errors  []string `json:"errors"`
}

type claudeBlock struct {
	block
	Thinking string          `json:"thinking"`
	ID       string          `json:"id"`
	Name     string          `json:"name"`
	Input    json.RawMessage `json:"input"`
	UseID    string          `json:"tool_use_id"`
	Content  json.RawMessage `json:"content"`
	IsError  bool            `json:"is_error"`
}

func (c claudeCode) read(s *session, text []byte) error {
	var line claudeLine
	if err := decode(text, &line); err != nil {
		return err
	}
	switch line.Type {
	case "system":
		return c.connect(s, &line)
	case "stream_event":
		return c.stream(s, &line)
	case "assistant", "user":
		for _, b := range line.Message.Content {
			if told, matters := line.lineOf(b, s.MCP); matters {
				if err := s.tell(told, nil); err != nil {
					return err
				}
			}
		}
	case "control_request":
		return c.answer(s, &line)
	case "control_response":
		if line.Response.Error != "" {
			return failed("%s", line.Response.Error)
		}
	case "result":
		return c.end(s, &line)
	}
	return nil
}

func (claudeCode) connect(s *session, line *claudeLine) error {
	if line.Subtype != "init" || s.connected {
		return nil
	}
	for _, server := range line.Servers {
		if server.Status != "connected" {
			return failed("the MCP server %s did not start (%s); check its command or its url", server.Name, server.Status)
		}
	}
	return s.tell(Line{Type: "init", Session: line.Session, Capabilities: []string{"edits", "mcp", "permissions", "resume"}}, nil)
}

func (claudeCode) stream(s *session, line *claudeLine) error {
	switch delta := line.Event.Delta; {
	case line.Event.Type == "message_stop":
		return s.tell(Line{Type: "usage"}, nil)
	case line.Parent != "":
	case delta.Text != "":
		return s.tell(Line{Type: "text", Text: delta.Text, Partial: true}, nil)
	case delta.Thinking != "":
		return s.tell(Line{Type: "thinking", Text: delta.Thinking, Partial: true}, nil)
	}
	return nil
}

// lineOf leaves out a sub-agent's words, which come back as the result of its call.
func (line *claudeLine) lineOf(b claudeBlock, servers map[string]Server) (told Line, matters bool) {
	own := line.Type == "assistant" && line.Parent == "" && line.Error == nil
	switch b.Type {
	case "text":
		return Line{Type: "text", Text: b.Text}, own
	case "thinking":
		return Line{Type: "thinking", Text: b.Thinking}, own
	case "tool_use":
		return Line{Type: "tool_use", ID: line.Agent + b.ID, Name: line.toolName(b.ID, b.Name, servers), Input: b.Input}, true
	case "tool_result":
		var blocks []block
		if json.Unmarshal(b.Content, &blocks) == nil {
			b.Content = outputOf(blocks)
		}
		return Line{Type: "tool_result", ID: line.Agent + b.UseID, Output: b.Content, IsError: b.IsError}, true
	default:
		return Line{}, false
	}
}

// toolName turns mcp__SERVER__TOOL into SERVER.TOOL.
func (line *claudeLine) toolName(id, name string, servers map[string]Server) string {
	var owner, tool string
	for server := range servers {
		if rest, is := strings.CutPrefix(name, "mcp__"+server+"__"); is && len(server) > len(owner) {
			owner, tool = server, rest
		}
	}
	if owner == "" {
		return name
	}
	for _, given := range line.Tools {
		if given.ID == id {
			tool = cmp.Or(given.Name, tool)
		}
	}
	return owner + "." + tool
}

func (claudeCode) answer(s *session, line *claudeLine) error {
	request, id := line.Request, line.RequestID
	if request.Subtype != "can_use_tool" {
		s.send(object{"type": "control_response", "response": object{"subtype": "error", "request_id": id, "error": "nobody is here to answer this"}})
		return nil
	}
	asked := Line{Type: "permission", ID: request.Agent + request.ID, Name: line.toolName(request.ID, request.Name, s.MCP), Input: request.Input}
	return s.tell(asked, func(verdict Verdict) {
		decision := object{"behavior": "deny", "message": "The call was not made: " + verdict.Reason}
		if verdict.Allow {
			decision = object{"behavior": "allow", "updatedInput": request.Input}
		}
		if verdict.Input != nil {
			decision["updatedInput"] = verdict.Input
		}
		s.send(object{"type": "control_response", "response": object{"subtype": "success", "request_id": id, "response": decision}})
	})
}

func (claudeCode) end(s *session, line *claudeLine) error {
	switch {
	case !s.connected && s.Session != "":
		return errNoSession
	case line.Subtype == "error_max_turns":
		return s.tell(Line{Type: "done", StopReason: onMaxTurns}, nil)
	case line.IsError:
		return s.tell(Line{Type: "error", Message: cmp.Or(strings.Join(line.Errors, "; "), line.Result, line.Subtype)}, nil)
	default:
		return s.tell(Line{Type: "done"}, nil)
	}
}
