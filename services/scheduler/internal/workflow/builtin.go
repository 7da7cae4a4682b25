package workflow

import (
	"fmt"
	"maps"
	"sync"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/scheduler/internal/schema"
)

// The names of the built-in tools.
const (
	RunCode      = "run_code"
	ReadFile     = "read_file"
	WriteFile    = "write_file"
	EditFile     = "edit_file"
	Computer     = "computer"
	AskUser      = "ask_user"
	DelegateTask = "delegate"
	SendMessage  = "send_message"
	ReadMessages = "read_messages"
	ReportStatus = "report_status"
	// SaveResult is called by the machine alone.
	SaveResult = "save_result"
)

// Builtin returns a built-in tool that is the same for every agent.
func Builtin(name string) *Tool {
	return builtins()[name]
}

// isReserved reports whether a file is kept from giving a tool a name.
func isReserved(name string) bool {
	return Builtin(name) != nil || name == DelegateTask
}

// freeTools are the built-in tools that work without an agent.
var freeTools = sync.OnceValue(func() map[string]*Tool {
	return map[string]*Tool{RunCode: Builtin(RunCode), ReadFile: Builtin(ReadFile), WriteFile: Builtin(WriteFile), EditFile: Builtin(EditFile)}
})

// freeTools adds the one that needs a screen, if the workflow has that.
func (w *Workflow) freeTools() map[string]*Tool {
	if !w.Sandbox.Desktop {
		return freeTools()
	}
	tools := maps.Clone(freeTools())
	tools[Computer] = Builtin(Computer)
	return tools
}

// howToGet has the hints for the other built-in tools.
var howToGet = map[string]string{
	Computer:     "it needs a screen, which `sandbox: {desktop: true}` gives",
	AskUser:      "only an agent can call it, and a workflow asks a person with an `approval` step",
	DelegateTask: "an agent gets it from `subagents:`",
	SendMessage:  "an agent gets it from `mailbox:`",
	ReadMessages: "an agent gets it from `mailbox:`",
	ReportStatus: "an agent gets it from `iterate:`",
}

const (
	pathArgument    = `"path":{"type":"string","minLength":1,"description":"Absolute, or relative to the working folder."}`
	waitArguments   = `"wait":{"type":"boolean"},` + timeoutArgument
	timeoutArgument = `"timeout_seconds":{"type":"number","minimum":0,"description":"How long to wait."}`
)

var builtins = sync.OnceValue(func() map[string]*Tool {
	tools := map[string]*Tool{}
	for _, tool := range []*Tool{
		builtin(RunCode,
			"Runs a program in a Linux sandbox, and returns its stdout, stderr and exit_code. "+
				"It starts in the working folder, whose files last from call to call; variables do not. "+
				"Print what you need to see. Files written to the folder $RUNMESH_OUTPUT are handed to the user.",
			`"language":{"type":"string","enum":["python","bash"],"description":"The program's language."},`+
				`"code":{"type":"string","description":"The whole program."}`, "language", "code"),
		builtin(ReadFile,
			"Reads a file in the sandbox: text, an image or a PDF. For a folder, lists it. A long text comes in parts, each of which says how to get the next.",
			pathArgument+`,"offset":{"type":"integer","minimum":0,"description":"The byte at which to start."},`+
				`"limit":{"type":"integer","minimum":1,"description":"The most bytes to read."}`, "path"),
		builtin(WriteFile,
			"Writes a text file in the sandbox, in place of any that is there, and makes its folders. A file in /mnt/output is handed to the user.",
			pathArgument+`,"content":{"type":"string"}`, "path", "content"),
		builtin(EditFile,
			"Replaces a piece of a text file in the sandbox. The old text must be there exactly once, unless all is true.",
			pathArgument+`,"old":{"type":"string","minLength":1},"new":{"type":"string"},"all":{"type":"boolean"}`, "path", "old", "new"),
		builtin(Computer,
			"Uses the mouse, the keyboard and the screen of the sandbox's Linux desktop. Only screenshot shows you the screen: "+
				"take one to find where things are, and another to see what your actions did. A program may need a moment to draw. "+
				"Click in a field before you type in it. Several calls in one turn run in order.",
			`"action":{"type":"string","enum":["screenshot","left_click","right_click","middle_click","double_click",`+
				`"move","drag","scroll","type","key","cursor_position","screen_size"]},`+
				`"x":{"type":"integer","description":"Pixels from the left edge of a screenshot: where to click, move, scroll or start a drag. Without x and y, a click or a scroll is at the pointer."},`+
				`"y":{"type":"integer","description":"Pixels from the top edge."},`+
				`"to_x":{"type":"integer","description":"For drag: where it ends."},"to_y":{"type":"integer","description":"For drag: where it ends."},`+
				`"direction":{"type":"string","enum":["up","down","left","right"],"description":"For scroll."},`+
				`"amount":{"type":"integer","minimum":1,"description":"For scroll: notches of the wheel. The default is 3."},`+
				`"text":{"type":"string","description":"For type: the text, exactly. A line break presses Enter."},`+
				`"key":{"type":"string","description":"For key: one key or combination, like Enter, Escape, PageDown, F5, ctrl+c or alt+shift+Tab."}`, "action"),
		builtin(AskUser,
			"Asks a person a question, and waits for the answer. Without timeout_seconds it waits for as long as that takes.",
			`"question":{"type":"string","minLength":1},"type":{"type":"string","enum":["text","number","integer","boolean"]},`+
				`"choices":{"type":"array","items":{"type":"string"},"description":"The answers that are allowed."},`+
				`"default":{"type":["string","number","boolean"],"description":"The answer if none comes in time."},`+timeoutArgument, "question"),
		builtin(SendMessage,
			"Puts a message in another agent's mailbox. If that is full the call fails, or with wait it waits for room.",
			`"to":{"type":"string","description":"An agent's name, or the from_id of a message."},`+
				`"kind":{"type":"string","enum":["text","result","error","control"]},"body":{"description":"Text, or any JSON."},`+waitArguments, "to", "body"),
		builtin(ReadMessages, "Takes the messages out of your mailbox, oldest first. With wait, it waits for one if there are none.", waitArguments),
		builtin(ReportStatus,
			"Ends a round of work, and says how the task stands.",
			`"summary":{"type":"string"},"completed":{"type":"array","items":{"type":"string"}},"blockers":{"type":"array","items":{"type":"string"}},`+
				`"exit_signal":{"type":"string","enum":["continue","done","blocked"]}`, "summary", "exit_signal"),
		builtin(SaveResult, "", ""),
	} {
		tools[tool.Name] = tool
	}
	return tools
})

// delegateTool returns the `delegate` of an agent that has these sub-agents.
func delegateTool(subagents []*Agent) *Tool {
	description := "Gives a task to another agent, and returns its answer. That agent sees nothing but the task. Several calls in one turn run at once. The agents:"
	var names []string
	for _, sub := range subagents {
		if names, description = append(names, sub.Name), description+"\n- "+sub.Name; sub.Description != "" {
			description += ": " + sub.Description
		}
	}
	return builtin(DelegateTask, description, `"agent":{"type":"string","enum":`+jsontext.Of(names)+`},"task":{"type":"string","minLength":1}`, "agent", "task")
}

func builtin(name, description, properties string, required ...string) *Tool {
	input := fmt.Sprintf(`{"type":"object","properties":{%s},"required":%s}`, properties, jsontext.Of(append([]string{}, required...)))
	compiled, err := schema.Compile(input)
	if err != nil {
		panic(err)
	}
	return &Tool{Name: name, Description: description, Input: compiled, Builtin: true}
}
