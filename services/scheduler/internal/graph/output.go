package graph

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// Schemas are JSON text, which keeps the order of an author's properties for forms.
const (
	anything = `{}`
	null     = `{"type":"null"}`
	text     = `{"type":"string"}`
	integer  = `{"type":"integer"}`
)

var (
	attachments = arrayOf(object(key("id", text), key("name", text), key("mimeType", text), key("size", integer)))
	exit        = []jsontext.Member{key("stdout", text), key("stderr", text), key("exit_code", integer), key("attachments", attachments)}

	commandOutput = object(exit...)
	runCodeOutput = objectWith(exit[:3], exit[3:])
	toolCalls     = arrayOf(objectWith(
		[]jsontext.Member{key("name", text), key("arguments", anything), key("outcome", text), key("start_time", text), key("duration_ms", integer)},
		[]jsontext.Member{key("result", anything)},
	))
	usage = object(
		key("inputTokens", integer), key("outputTokens", integer), key("cacheReadTokens", integer), key("cacheWriteTokens", integer),
		key("costUsd", `{"type":"number"}`),
	)
	approvalOutput = object(key("approved", `{"const":true}`), key("approver", text), key("comment", text), key("data", anything))

	fullError = objectWith(
		[]jsontext.Member{key("kind", `{"enum":["workflow","engine"]}`), key("code", text), key("message", text), key("step", text)},
		[]jsontext.Member{key("subsystem", text)},
	)
	continued = object(key("error", object(key("code", text), key("message", text))))
)

// outputOf returns the schema of what an action gives, from the nodes of its lists.
func (b *builder) outputOf(action workflow.Action, lists []*workflowv1.StepList) string {
	switch action := action.(type) {
	case *workflow.Command:
		return commandOutput
	case *workflow.Delegate:
		return agentOutput(b.definition.Agent(action.Agent.Written()))
	case *workflow.Invoke:
		if action.Tool.Name == workflow.RunCode && action.Tool.Workflow == "" {
			return runCodeOutput
		}
		return cmp.Or(action.Tool.Output.Text(), anything)
	case *workflow.Approval:
		return approvalOutput
	case *workflow.Sleep, *workflow.Emit, *workflow.Log, *workflow.Metadata:
		return null
	case *workflow.Raise:
		return `{"not":{}}`
	case *workflow.Sequence:
		return listOutput(lists[0])
	case *workflow.Parallel:
		return parallelOutput(action.Strategy, lists[0])
	case *workflow.Branch:
		return branchOutput(lists)
	case *workflow.Loop:
		pass := listOutput(lists[0])
		return object(key("iterations", integer), key("exit_reason", `{"enum":["while","until","times","max"]}`),
			key("last", anyOf(pass, null)), key("results", arrayOf(pass)))
	case *workflow.Map:
		if action.Tolerate > 0 {
			return arrayOf(anyOf(listOutput(lists[0]), object(key("error", fullError))))
		}
		return arrayOf(listOutput(lists[0]))
	default:
		return anything
	}
}

// agentOutput takes nil for an agent that only a run can tell.
func agentOutput(agent *workflow.Agent) string {
	json, rounds := anything, []jsontext.Member{key("iterations", integer), key("report", workflow.Builtin(workflow.ReportStatus).Input.Text())}
	if known := agent != nil && agent.Model != ""; known && agent.Iterations == 0 {
		rounds = nil
	}
	if agent == nil || agent.Model == "" || agent.Runtime != nil {
		change := object(key("path", text), key("change", `{"enum":["created","changed","deleted"]}`))
		rounds = append(rounds, key("files_changed", anyOf(arrayOf(change), null)), key("commands", arrayOf(text)))
	}
	if agent != nil && agent.OutputSchema != nil {
		// An agent that stops at a limit has no answer that fits.
		json = anyOf(agent.OutputSchema.Text(), null)
	}
	return objectWith([]jsontext.Member{
		key("text", text), key("json", json), key("tool_calls", toolCalls), key("turns", integer), key("usage", usage),
		key("attachments", attachments), key("stop_reason", text),
	}, rounds)
}

// stepOutput is a step's output as its list sees it, where the step may have been skipped or have failed.
func stepOutput(node *workflowv1.Node) string {
	choices := []string{node.GetOutputSchema().GetText()}
	if node.GetCondition() != "" {
		choices = append(choices, null)
	}
	if node.GetContinueOnError() {
		choices = append(choices, continued)
	}
	return anyOf(choices...)
}

func listOutput(list *workflowv1.StepList) string {
	return stepOutput(list.GetNodes()[len(list.GetNodes())-1])
}

func parallelOutput(strategy workflow.Strategy, list *workflowv1.StepList) string {
	switch strategy {
	case workflow.Race:
		return objectWith(nil, keysByID(list, stepOutput))
	case workflow.AllSettled:
		return outputsByID(list, func(node *workflowv1.Node) string {
			return anyOf(
				object(key("status", `{"const":"completed"}`), key("output", stepOutput(node))),
				object(key("status", `{"const":"failed"}`), key("error", fullError)),
			)
		})
	default:
		return outputsByID(list, stepOutput)
	}
}

func branchOutput(cases []*workflowv1.StepList) string {
	var choices []string
	for _, c := range cases {
		choices = append(choices, listOutput(c))
	}
	if cases[len(cases)-1].GetWhen() != "" {
		choices = append(choices, null)
	}
	return anyOf(choices...)
}

func outputsByID(list *workflowv1.StepList, output func(*workflowv1.Node) string) string {
	return object(keysByID(list, output)...)
}

func keysByID(list *workflowv1.StepList, output func(*workflowv1.Node) string) []jsontext.Member {
	var keys []jsontext.Member
	for _, node := range list.GetNodes() {
		keys = append(keys, key(node.GetId(), output(node)))
	}
	return keys
}

func key(name, schema string) jsontext.Member {
	return jsontext.Member{Key: name, Value: schema}
}

func object(keys ...jsontext.Member) string {
	return objectWith(keys, nil)
}

func objectWith(required, optional []jsontext.Member) string {
	var properties []jsontext.Member
	names := []string{}
	for _, k := range slices.Concat(required, optional) {
		properties, names = append(properties, key(k.Key, moved(k.Value, "/properties/"+url.PathEscape(k.Key)))), append(names, k.Key)
	}
	return `{"type":"object","properties":` + jsontext.Object(properties...) + `,"required":` + jsontext.Of(names[:len(required)]) + `}`
}

func arrayOf(item string) string {
	return `{"type":"array","items":` + moved(item, "/items") + `}`
}

func anyOf(choices ...string) string {
	if len(choices) == 1 {
		return choices[0]
	}
	parts := make([]string, len(choices))
	for i, choice := range choices {
		parts[i] = moved(choice, "/anyOf/"+strconv.Itoa(i))
	}
	return `{"anyOf":` + jsontext.Array(parts...) + `}`
}

// standalone matches a schema that has names, which would clash in another, or an older dialect.
var standalone = regexp.MustCompile(`"\$(?:id|anchor|dynamicAnchor|dynamicRef)":"|"\$schema":"[^"]*(?:draft-|2019)`)

// moved returns a schema that means the same at a JSON pointer inside another.
func moved(schema, pointer string) string {
	if standalone.MatchString(schema) {
		return anything
	}
	return strings.ReplaceAll(schema, `"$ref":"#`, `"$ref":"#`+pointer)
}
