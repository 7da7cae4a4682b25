package compat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
	"github.com/runmesh/runmesh/services/model-gateway/internal/route"
)

const schema = `{"type":"object","maximum":9007199254740993}`

// fullRequests say the same in each dialect, with their results out of order and fields to ignore.
var fullRequests = map[string]string{
	chatPath: `{"model":"m","max_completion_tokens":50,"temperature":0,"top_p":0.5,"reasoning_effort":"low","n":1,"user":"u","stop":null,"audio":null,
		"tools":[{"type":"function","function":{"name":"look","description":"Looks.","parameters":SCHEMA,"strict":true}}],
		"tool_choice":{"type":"function","function":{"name":"look"}},"parallel_tool_calls":false,
		"response_format":{"type":"json_schema","json_schema":{"name":"n","schema":SCHEMA}},
		"messages":[{"role":"system","content":"One."},{"role":"developer","content":[{"type":"text","text":"Two."}]},
		{"role":"user","content":[{"type":"text","text":"Hi"},{"type":"image_url","image_url":{"url":"https://example.com/a"}},
			{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,JVBERi0="}}]},
		{"role":"assistant","content":null,"tool_calls":[{"id":"a","type":"function","function":{"name":"look","arguments":QUOTED}},
			{"id":"b","type":"function","function":{"name":"look","arguments":"{\"cut"}}]},
		{"role":"tool","tool_call_id":"b","content":"B"},{"role":"system","content":"Hurry."},
		{"role":"tool","tool_call_id":"a","content":[{"type":"text","text":"A"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AQ=="}}]}]}`,
	responsesPath: `{"model":"m","max_output_tokens":50,"temperature":0,"top_p":0.5,"reasoning":{"effort":"low","summary":"auto"},"store":true,"previous_response_id":null,
		"tools":[{"type":"function","name":"look","description":"Looks.","parameters":SCHEMA}],
		"tool_choice":{"type":"function","name":"look"},"parallel_tool_calls":false,"text":{"format":{"type":"json_schema","schema":SCHEMA}},
		"instructions":"One.","input":[{"role":"developer","content":"Two."},
		{"type":"message","role":"user","content":[{"type":"input_text","text":"Hi"},{"type":"input_image","image_url":"https://example.com/a"},
			{"type":"input_file","filename":"a.pdf","file_data":"JVBERi0="}]},
		{"type":"reasoning","summary":[],"content":null,"encrypted_content":"gAAAA"},
		{"type":"function_call","call_id":"a","name":"look","arguments":QUOTED},{"type":"function_call","call_id":"b","name":"look","arguments":"{\"cut"},
		{"type":"function_call_output","call_id":"b","output":"B"},
		{"type":"function_call_output","call_id":"a","output":[{"type":"input_text","text":"A"},{"type":"input_image","image_url":"data:image/png;base64,AQ"}]},
		{"role":"developer","content":"Hurry."}]}`,
	messagesPath: `{"model":"m","max_tokens":50,"temperature":0,"top_p":0.5,"thinking":{"type":"adaptive"},"metadata":{"user_id":"u"},"context_management":{},
		"tools":[{"name":"look","description":"Looks.","input_schema":SCHEMA}],"tool_choice":{"type":"tool","name":"look","disable_parallel_tool_use":true},
		"output_config":{"effort":"low","format":{"type":"json_schema","schema":SCHEMA}},
		"system":[{"type":"text","text":"One."},{"type":"text","text":"Two.","cache_control":{"type":"ephemeral"}}],
		"messages":[{"role":"user","content":[{"type":"text","text":"Hi"},{"type":"image","source":{"type":"url","url":"https://example.com/a"}},
			{"type":"document","title":"a.pdf","source":{"type":"base64","media_type":"application/pdf","data":"JVBERi0="}}]},
		{"role":"assistant","content":[{"type":"thinking","thinking":"Hm.","signature":"Eq0="},{"type":"text","text":""},
			{"type":"tool_use","id":"a","name":"look","input":ARGUMENTS},{"type":"tool_use","id":"b","name":"look","input":{"INVALID_JSON":"{\"cut"}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"b","content":"B"},{"type":"tool_result","tool_use_id":"a","content":[
			{"type":"text","text":"A"},{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AQ=="}}]},{"type":"text","text":"Hurry."}]}]}`,
}

var placeholders = strings.NewReplacer("SCHEMA", schema, "ARGUMENTS", exactArguments, "QUOTED", fmt.Sprintf("%q", exactArguments))

func TestEveryDialectGivesTheSamePrompt(t *testing.T) {
	want := &gatewayv1.Prompt{
		Messages: []*modelv1.Message{
			pt.System("One.\n\nTwo."),
			pt.Shown(pt.Text("Hi"), pt.Media(&modelv1.Media{MimeType: "image/*", Url: "https://example.com/a"}),
				pt.Media(&modelv1.Media{MimeType: "application/pdf", Name: "a.pdf", Data: []byte("%PDF-")})),
			pt.Assistant(pt.Call("a", "look", exactArguments), pt.Malformed("b", "look", `{"cut`)),
			pt.Results(&modelv1.ToolResult{CallId: "a", Name: "look", Text: "A", Media: []*modelv1.Media{{MimeType: "image/png", Data: []byte{1}}}},
				&modelv1.ToolResult{CallId: "b", Name: "look", Text: "B"}),
			pt.User("Hurry."),
		},
		Tools: []*gatewayv1.Tool{{Name: "look", Description: "Looks.", InputSchema: &corev1.Json{Text: schema}}},
		Options: &gatewayv1.Options{
			MaxOutputTokens: new(int32(50)), Temperature: new(0.0), TopP: new(0.5), Thinking: &gatewayv1.Thinking{Effort: "low"},
			ToolChoice: gatewayv1.ToolChoice_TOOL_CHOICE_REQUIRED, RequiredTool: "look", ParallelToolCalls: new(false),
			JsonOutput: &gatewayv1.JsonOutput{Schema: &corev1.Json{Text: schema}},
		},
	}
	for path, body := range fullRequests {
		t.Run(path, func(t *testing.T) { pt.AssertEqual(t, want, prompt(t, path, placeholders.Replace(body))) })
	}
}

func TestOptionsThatOneDialectHas(t *testing.T) {
	pt.AssertEqual(t, &gatewayv1.Options{Stop: []string{"."}, Seed: new(int64(9007199254740993)), JsonOutput: &gatewayv1.JsonOutput{}},
		prompt(t, chatPath, question+`,"stop":".","seed":9007199254740993,"response_format":{"type":"json_object"}}`).GetOptions())
	pt.AssertEqual(t, &gatewayv1.Options{Stop: []string{"."}, Thinking: &gatewayv1.Thinking{Tokens: 2000}, NoCache: true},
		prompt(t, messagesPath, question+`,"stop_sequences":["."],"thinking":{"type":"enabled","budget_tokens":2000}}`).GetOptions())
}

func TestCustomToolsAndNamespacesBecomeFunctions(t *testing.T) {
	const tools = `"tools":[{"type":"namespace","name":"fs","tools":[{"type":"custom","name":"patch","format":{"type":"grammar","syntax":"lark","definition":"start: /.+/"}}]}]`
	call := pt.Call("a", "fs__patch", `{"input":"+ \"x\""}`)
	reply := says(call).post(t, responsesPath, question+","+tools+"}")
	assert.Contains(t, reply.steadyBody(), `[{"call_id":"a","id":"ctc_00","input":"+ \"x\"","name":"patch","namespace":"fs","status":"completed","type":"custom_tool_call"}]`)

	given := prompt(t, responsesPath, `{"model":"m",`+tools+`,"input":`+reply.field(t, "output")+`}`)
	pt.AssertEqual(t, pt.Assistant(call), given.GetMessages()[0])
	assert.Equal(t, "fs__patch", given.GetTools()[0].GetName())
	assert.Contains(t, given.GetTools()[0].GetDescription(), "lark grammar:\nstart: /.+/")
}

func TestAnItemOfTheInputCanOfferTools(t *testing.T) {
	const body = `{"model":"m","input":[
		{"type":"additional_tools","role":"developer","tools":[{"type":"namespace","name":"functions","tools":[{"type":"function","name":"look","description":"Old."}]}]},
		{"role":"user","content":"Hi"},
		{"type":"additional_tools","role":"developer","tools":[{"type":"namespace","name":"functions","tools":[{"type":"function","name":"look","description":"New."}]}]}]}`
	tools := prompt(t, responsesPath, body).GetTools()
	if assert.Len(t, tools, 1) {
		assert.Equal(t, []string{"look", "New."}, []string{tools[0].GetName(), tools[0].GetDescription()})
	}
	assert.Contains(t, says(pt.Call("a", "look", "{}")).post(t, responsesPath, body).steadyBody(), `"name":"look","namespace":"functions"`)
}

func TestARefusalNamesItsField(t *testing.T) {
	user := func(block string) string { return `"messages":[{"role":"user","content":[` + block + `]}]` }
	for _, c := range [][3]string{
		{chatPath, `"model":""`, "model: give PROVIDER/MODEL"},
		{chatPath, `"n":2`, "n is not supported"},
		{chatPath, `"logprobs":true`, "logprobs is not supported"},
		{chatPath, `"audio":{}`, "audio is not supported"},
		{chatPath, `"presence_penalty":1`, "presence_penalty is not supported"},
		{chatPath, `"temperature":"hot"`, `"temperature: expected a number, not this string`},
		{chatPath, `"temperature":3`, "temperature: it must be from 0 to 2"},
		{chatPath, `"max_tokens":0`, "max_tokens: it must be at least 1"},
		{chatPath, `"max_tokens":1e99`, "max_tokens: expected an integer"},
		{chatPath, `"reasoning_effort":"lots"`, "use one of none, minimal"},
		{chatPath, `"messages":[]`, "messages: it is empty"},
		{chatPath, `"messages":[{"role":"robot"}]`, "messages[0]: the role cannot be"},
		{chatPath, `"messages":[{"role":"user","content":7}]`, "messages.content: expected an array"},
		{chatPath, `"messages":[{"role":"tool","tool_call_id":"x"}]`, "messages[0]: no tool call with the id"},
		{chatPath, user(`{"type":"input_audio"}`), "input_audio"},
		{chatPath, user(`{"type":"image_url","image_url":"a.png"}`), "must start with https://"},
		{chatPath, user(`{"type":"file","file":{"file_id":"f"}}`), "file_id is not supported"},
		{chatPath, `"tool_choice":"required"`, "tool_choice: it requires a tool"},
		{chatPath, `"tool_choice":{"type":"function","function":{"name":"x"}}`, "is not one of the tools"},
		{chatPath, `"tools":[{"function":{"name":"x","parameters":[]}}]`, "tools[0]: the schema must be a JSON object"},
		{chatPath, `"x":1,`, "the body is not JSON: 1:"},
		{chatPath, `"x":` + strings.Repeat("[", 200), "limit of 128 levels"},
		{chatPath, `"messages":[` + strings.Repeat("{},", 300_000) + "{}]", "limit of 500000 JSON values"},
		{responsesPath, `"previous_response_id":"r"`, "previous_response_id is not supported"},
		{responsesPath, `"background":true`, "background is not supported"},
		{responsesPath, `"tools":[{"type":"web_search"}]`, "web_search"},
		{responsesPath, `"input":[{"type":"item_reference","id":"x"}]`, "item_reference"},
		{responsesPath, `"input":[{"role":"user","content":[{"type":"input_image","file_id":"f"}]}]`, "file_id is not supported"},
		{responsesPath, `"input":[{"role":"user","content":[{"type":"input_file","file_id":"f"}]}]`, "file_id is not supported"},
		{messagesPath, user(`{"type":"image","source":{"type":"file","file_id":"f"}}`), "file_id is not supported"},
		{messagesPath, `"top_k":5`, "top_k is not supported"},
		{messagesPath, `"mcp_servers":[{}]`, "mcp_servers is not supported"},
		{messagesPath, `"tools":[{"type":"web_search_20250305","name":"web_search"}]`, "web_search_20250305"},
		{messagesPath, user(`{"type":"image","source":{"type":"base64","data":"!"}}`), "not base64"},
		{messagesPath, user(`{"type":"document","citations":{"enabled":true}}`), "citations are not supported"},
	} {
		reply := model(nil).post(t, c[0], question+","+c[1]+"}")
		assert.Equal(t, 400, reply.status())
		assert.Contains(t, reply.body(), c[2])
		assert.Equal(t, `"invalid_request_error"`, reply.field(t, "error", "type"))
	}
}

// FuzzARequestIsAnsweredOrRefused also holds that a prompt can be marshalled, as a record needs.
func FuzzARequestIsAnsweredOrRefused(f *testing.F) {
	for _, body := range fullRequests {
		f.Add(placeholders.Replace(body))
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, path := range paths {
			reply := model(func(request route.Request, _ route.Audience) (*gatewayv1.Completion, error) {
				assert.False(t, request.Files)
				_, err := proto.Marshal(request.Prompt)
				return answer(), err
			}).post(t, path, body)
			assert.Contains(t, []int{200, 400}, reply.status(), reply.body())
		}
	})
}
