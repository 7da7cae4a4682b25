package runtimes

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const claudeBegins = `
writes {"type":"system","subtype":"init","session_id":"new","mcp_servers":[{"name":"notes","status":"connected"}]}
tells {"type":"init","session":"new","capabilities":["edits","mcp","permissions","resume"]}`

func TestClaudeCodesLinesAreTranslated(t *testing.T) {
	assert.Equal(t, completed, play(t, "claude-code", withNotes, `
script --model=m' '--max-turns=7
script "args":["-c","cd \"$0\" && exec \"$@\"","..","./notes","it'\''s"]
reads Be brief."
reads "content":"Go."`+claudeBegins+`
writes {"type":"stream_event","event":{"type":"content_block_delta","delta":{"type":"text_delta","text":"On"}}}
writes {"type":"system","subtype":"notice","message":"a field of another type"}
writes {"type":"assistant","message":{"content":[{"type":"thinking","thinking":"Hm."},{"type":"text","text":"On it."}]}}
tells {"type":"thinking","text":"Hm."}
tells {"type":"text","text":"On it."}
writes {"type":"assistant","message":{"content":[{"type":"tool_use","id":"a","name":"mcp__notes__x_y","input":{"n":9007199254740993}}]},"tool_use_meta":[{"id":"a","tool_name":"x.y"}]}
tells {"type":"tool_use","id":"a","name":"notes.x.y","input":{"n":9007199254740993}}
writes {"type":"control_request","request_id":"r1","request":{"subtype":"can_use_tool","tool_use_id":"a","tool_name":"mcp__notes__x_y","input":{}}}
tells {"type":"permission","id":"a","name":"notes.x_y","input":{}}
reply {"allow":true,"input":{"n":9007199254740995}}
reads "request_id":"r1","response":{"behavior":"allow","updatedInput":{"n":9007199254740995}}
writes {"type":"assistant","parent_tool_use_id":"p","agent_id":"sub","message":{"content":[{"type":"text","text":"Unheard."}]}}
writes {"type":"control_request","request_id":"r2","request":{"subtype":"can_use_tool","agent_id":"sub","tool_use_id":"a","tool_name":"Bash","input":{}}}
tells {"type":"permission","id":"suba","name":"Bash","input":{}}
reply {"allow":false,"reason":"no"}
reads {"behavior":"deny","message":"The call was not made: no"}
writes {"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"text","text":"See:"},{"type":"image"}]}]}}
tells {"type":"tool_result","id":"a","output":"See:\n(image)"}
writes {"type":"control_request","request_id":"r3","request":{"subtype":"elicitation"}}
reads "request_id":"r3","subtype":"error"
writes {"type":"result","subtype":"success"}`))
}

func TestClaudeCodeStartsAgainWithTheHistoryIfItsSessionIsGone(t *testing.T) {
	assert.Contains(t, play(t, "claude-code", resuming, `
script --resume=old
reads initialize
reads "content":"More."
writes {"type":"result","subtype":"error_during_execution","is_error":true}
reads initialize
reads Gone.\"}]\n\nThe user now says:\n\nMore.`+claudeBegins+`
writes {"type":"result","subtype":"error_max_turns","is_error":true}`), `"stop_reason":"max_turns"`)
}

func TestClaudeCodesFailureIsNoAnswer(t *testing.T) {
	assert.Equal(t, "the runtime failed: API Error: 404", play(t, "claude-code", withNotes, claudeBegins+`
writes {"type":"assistant","error":"unknown","message":{"content":[{"type":"text","text":"API Error: 404"}]}}
writes {"type":"assistant","message":{"content":[{"type":"text","text":"Next."}]}}
tells {"type":"text","text":"Next."}
writes {"type":"result","subtype":"success","is_error":true,"result":"API Error: 404"}`))
}

func TestClaudeCodeDoesNotGoOnWithoutAServer(t *testing.T) {
	assert.Contains(t, play(t, "claude-code", withNotes, `writes {"type":"system","subtype":"init","mcp_servers":[{"name":"notes","status":"failed"}]}`),
		"the MCP server notes did not start")
}
