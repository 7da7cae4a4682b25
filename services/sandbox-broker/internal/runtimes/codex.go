package runtimes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// codex drives `codex app-server` over JSON-RPC, as `codex app-server generate-ts` describes it.
type codex struct {
	thread string
	// unasked has the tool calls that have begun, and that it has not asked about.
	unasked []Line

	// mu guards the calls, which verdicts make too.
	mu      sync.Mutex
	made    int
	awaited map[string]func(reply *codexLine) error
}

func newCodex() *codex {
	return &codex{awaited: map[string]func(*codexLine) error{}}
}

// codexLine has the fields of every request, notification and reply that matters.
type codexLine struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		ThreadID string    `json:"threadId"`
		TurnID   string    `json:"turnId"`
		ItemID   string    `json:"itemId"`
		Delta    string    `json:"delta"`
		Item     codexItem `json:"item"`
		Turn     struct {
			Status string     `json:"status"`
			Error  codexError `json:"error"`
		} `json:"turn"`
		Server string `json:"serverName"`
		Meta   struct {
			Kind      string          `json:"codex_approval_kind"`
			Tool      string          `json:"tool_name"`
			Arguments json.RawMessage `json:"tool_params"`
		} `json:"_meta"`
	} `json:"params"`
	Result struct {
		Thread struct {
			ID string `json:"id"`
		} `json:"thread"`
	} `json:"result"`
	Error *codexError `json:"error"`
}

type codexError struct {
	Message string `json:"message"`
}

// call sends a request. Then runs among the reads.
func (c *codex) call(s *session, method string, params object, then func(reply *codexLine) error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.made++
	c.awaited[strconv.Itoa(c.made)] = then
	s.send(object{"id": c.made, "method": method, "params": params})
}

func (c *codex) read(s *session, text []byte) error {
	var line codexLine
	if err := decode(text, &line); err != nil {
		return err
	}
	switch {
	case line.Method == "":
		c.mu.Lock()
		then := c.awaited[string(line.ID)]
		delete(c.awaited, string(line.ID))
		if c.mu.Unlock(); then == nil {
			return nil
		}
		return then(&line)
	case line.ID != nil:
		return c.answer(s, &line)
	case c.thread == "" || line.Params.ThreadID != c.thread:
		return nil
	default:
		return s.tell(c.lineOf(&line), nil)
	}
}

// lineOf has no type for a notification that does not matter.
func (c *codex) lineOf(line *codexLine) Line {
	switch params := &line.Params; line.Method {
	case "item/agentMessage/delta":
		return Line{Type: "text", Text: params.Delta, Partial: true}
	case "item/reasoning/summaryTextDelta", "item/reasoning/textDelta":
		return Line{Type: "thinking", Text: params.Delta, Partial: true}
	case "item/started":
		use := params.Item.use()
		if use.Type != "" {
			c.unasked = append(c.unasked, use)
		}
		return use
	case "item/completed":
		c.take(func(use Line) bool { return use.ID == params.Item.ID })
		return params.Item.end()
	case "thread/tokenUsage/updated":
		return Line{Type: "usage"}
	case "turn/completed":
		if params.Turn.Status == "completed" {
			return Line{Type: "done"}
		}
		return Line{Type: "error", Message: cmp.Or(strings.TrimSpace(params.Turn.Error.Message), "its turn was "+params.Turn.Status)}
	default:
		return Line{}
	}
}

// take returns the first unasked call that fits, which is then no longer one.
func (c *codex) take(fits func(use Line) bool) (use Line, found bool) {
	i := slices.IndexFunc(c.unasked, fits)
	if i < 0 {
		return Line{}, false
	}
	use = c.unasked[i]
	c.unasked = slices.Delete(c.unasked, i, i+1)
	return use, true
}

// answer declines whatever is not about one call that the run has been told of.
func (c *codex) answer(s *session, line *codexLine) error {
	params, key := &line.Params, "decision"
	fits := func(use Line) bool { return use.ID == params.ItemID }
	switch line.Method {
	case "item/commandExecution/requestApproval", "item/fileChange/requestApproval":
	case "mcpServer/elicitation/request":
		// This request does not name its item.
		key, fits = "action", func(use Line) bool {
			same := bytes.Equal(use.Input, params.Meta.Arguments) || params.Meta.Arguments == nil
			return params.Meta.Kind == "mcp_tool_call" && use.Name == params.Server+"."+params.Meta.Tool && same
		}
	default:
		s.send(object{"id": line.ID, "error": object{"code": -32601, "message": "nobody is here to answer this"}})
		return nil
	}
	reply := func(decision string) { s.send(object{"id": line.ID, "result": object{key: decision}}) }
	// A refusal cannot carry its reason, so that joins the turn first.
	decline := func(reason string) {
		steer := object{"threadId": params.ThreadID, "expectedTurnId": params.TurnID, "input": codexInput(reason)}
		c.call(s, "turn/steer", steer, func(*codexLine) error {
			reply("decline")
			return nil
		})
	}
	use, found := c.take(fits)
	switch {
	case !found:
		reply("decline")
		return nil
	case use.Name == applyPatch && s.analyzes():
		decline("Your patch was not applied: you are to change no file.")
		return nil
	}
	use.Type = "permission"
	return s.tell(use, func(verdict Verdict) {
		if verdict.Allow {
			reply("accept")
		} else {
			decline("Your call of " + use.Name + " was not made: " + verdict.Reason)
		}
	})
}
