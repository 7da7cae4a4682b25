package runtimes

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const codexBegins = `
reads "method":"initialize"
writes {"id":1,"result":{}}
reads "method":"initialized"`

func TestCodexsLinesAreTranslated(t *testing.T) {
	task := withNotes
	task.System, task.Mode = "", "analyze"
	assert.Equal(t, completed, play(t, "codex", task, `
script command="sh",args=["-c","cd \"$0\" && exec \"$@\"","..","./notes","it'\''s"]`+codexBegins+`
reads "method":"thread/start","params":{"approvalPolicy":"untrusted"
writes {"id":2,"result":{"thread":{"id":"t"}}}
tells {"type":"init","session":"t/e3b0c44298fc1c14","capabilities":["mcp","permissions","resume"]}
reads "input":[{"text":"Go.","type":"text"}]
writes {"method":"item/completed","params":{"threadId":"t","item":{"type":"userMessage","content":[{"type":"text"}]}}}
writes {"method":"turn/completed","params":{"threadId":"other","turn":{"status":"completed"}}}
writes {"method":"item/completed","params":{"threadId":"t","item":{"type":"reasoning","summary":["One.","Two."]}}}
tells {"type":"thinking","text":"One.\n\nTwo."}
writes {"method":"item/started","params":{"threadId":"t","item":{"type":"commandExecution","id":"c","command":"make","cwd":"/w"}}}
tells {"type":"tool_use","id":"c","name":"exec_command","input":{"command":"make","cwd":"/w"}}
writes {"id":0,"method":"item/commandExecution/requestApproval","params":{"threadId":"t","itemId":"c"}}
tells {"type":"permission","id":"c","name":"exec_command","input":{"command":"make","cwd":"/w"}}
reply {"allow":true}
reads {"id":0,"result":{"decision":"accept"}}
writes {"id":1,"method":"item/commandExecution/requestApproval","params":{"threadId":"t","itemId":"c","kind":"writeStdin"}}
reads {"id":1,"result":{"decision":"decline"}}
writes {"method":"item/completed","params":{"threadId":"t","item":{"type":"commandExecution","id":"c","status":"failed","exitCode":2,"aggregatedOutput":"No rule."}}}
tells {"type":"tool_result","id":"c","output":"Exit code 2\nNo rule.","is_error":true}
writes {"method":"item/started","params":{"threadId":"t","item":{"type":"mcpToolCall","id":"m1","server":"notes","tool":"add","arguments":{"n":1}}}}
writes {"method":"item/started","params":{"threadId":"t","item":{"type":"mcpToolCall","id":"m2","server":"notes","tool":"add","arguments":{"n":2}}}}
tells {"type":"tool_use","id":"m1","name":"notes.add","input":{"n":1}}
tells {"type":"tool_use","id":"m2","name":"notes.add","input":{"n":2}}
writes {"id":2,"method":"mcpServer/elicitation/request","params":{"threadId":"t","turnId":"u","serverName":"notes","_meta":{"codex_approval_kind":"mcp_tool_call","tool_name":"add","tool_params":{"n":2}}}}
tells {"type":"permission","id":"m2","name":"notes.add","input":{"n":2}}
reply {"allow":false,"reason":"no"}
reads "expectedTurnId":"u","input":[{"text":"Your call of notes.add was not made: no"
writes {"id":4,"result":{}}
reads {"id":2,"result":{"action":"decline"}}
writes {"method":"item/started","params":{"threadId":"t","item":{"type":"fileChange","id":"p","changes":[]}}}
writes {"id":3,"method":"item/fileChange/requestApproval","params":{"threadId":"t","itemId":"p"}}
reads you are to change no file
writes {"id":"x","method":"item/tool/requestUserInput","params":{}}
reads {"error":{"code":-32601
writes {"method":"turn/completed","params":{"threadId":"t","turn":{"status":"completed"}}}`))
}

func TestCodexStartsAgainWithTheHistoryIfItsThreadIsGone(t *testing.T) {
	assert.Equal(t, "the runtime failed: No such model.", play(t, "codex", resuming, codexBegins+`
reads "threadId":"old"
writes {"id":2,"error":{"message":"no rollout found"}}`+codexBegins+`
reads thread/start
writes {"id":2,"result":{"thread":{"id":"t"}}}
reads Gone.\"}]\n\nThe user now says:\n\nMore.
writes {"method":"turn/completed","params":{"threadId":"t","turn":{"status":"failed","error":{"message":"No such model."}}}}`))
}
