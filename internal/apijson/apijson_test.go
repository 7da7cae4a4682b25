package apijson_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/durationpb"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/internal/apijson"
)

func marshal(t *testing.T, message proto.Message) string {
	t.Helper()
	data, err := apijson.Marshal(message)
	require.NoError(t, err)
	return string(data)
}

func assertRoundTrip(t *testing.T, message proto.Message, text string) {
	t.Helper()
	assert.Equal(t, text, marshal(t, message))
	read := message.ProtoReflect().New().Interface()
	require.NoError(t, apijson.Unmarshal([]byte(text), read))
	assert.True(t, proto.Equal(message, read), "read %v", read)
}

func TestAUsersValueIsInlineAndExact(t *testing.T) {
	for _, value := range []string{
		`null`, `{}`, `[]`, `""`, `false`, `9007199254740993`, `1.10`, `1e400`, `-0`,
		`{"z":1,"a":{"text":"not a wrapper"},"z":2}`, `"naïve 日本語 🎉 <b>&"`, `"\ud800 \u00e9 \/"`, `{"@type":"x"}`,
	} {
		t.Run(value, func(t *testing.T) {
			assertRoundTrip(t, &runv1.StartRunRequest{Workflow: "w", Input: &corev1.Json{Text: value}},
				`{"workflow":"w","input":`+value+`,"attachments":[],"idempotencyKey":"","model":"","agentCheckpoint":"","workspace":""}`)
			assertRoundTrip(t, &corev1.Json{Text: value}, value)
		})
	}
}

func TestAValueIsFoundInListsAndOneofs(t *testing.T) {
	call := &modelv1.ToolCall{Name: "sum", Arguments: &corev1.Json{Text: `{"b":1,"a":2}`}}
	assertRoundTrip(t, &eventv1.AgentMessage{Message: &modelv1.Message{Role: modelv1.Role_ROLE_ASSISTANT, Parts: []*modelv1.Part{
		{Content: &modelv1.Part_Text{Text: "x"}}, {Content: &modelv1.Part_ToolCall{ToolCall: call}},
	}}}, `{"message":{"role":"ROLE_ASSISTANT","parts":[{"text":"x","opaque":""},`+
		`{"toolCall":{"id":"","name":"sum","arguments":{"b":1,"a":2},"malformedArguments":""},"opaque":""}],"model":""}}`)
}

func TestAValueIsFoundInAnErrorsDetails(t *testing.T) {
	step, err := anypb.New(&eventv1.StepCompleted{Output: &corev1.Json{Text: `[18446744073709551617]`}})
	require.NoError(t, err)
	duration, err := anypb.New(durationpb.New(time.Second))
	require.NoError(t, err)
	assertRoundTrip(t, &status.Status{Code: 3, Details: []*anypb.Any{step, duration}}, `{"code":3,"message":"","details":[`+
		`{"@type":"type.googleapis.com/runmesh.event.v1.StepCompleted","output":[18446744073709551617]},`+
		`{"@type":"type.googleapis.com/google.protobuf.Duration","value":"1s"}]}`)
}

func TestMarshalKeepsToOneLine(t *testing.T) {
	assert.Equal(t, `{"output":{"a":[1,2]}}`, marshal(t, &eventv1.StepCompleted{Output: &corev1.Json{Text: "{\r\n \"a\": [1, 2]\n}"}}))
	assert.Equal(t, `{"output":null}`, marshal(t, &eventv1.StepCompleted{Output: &corev1.Json{}}))
	assert.Equal(t, `{"env":{"A":"1\n","B":"2"},"cwd":"","stdin":""}`, marshal(t, &eventv1.CommandStarted{Env: map[string]string{"B": "2", "A": "1\n"}}))
}

func TestMarshalRefusesTextThatWouldChangeTheMessageAroundIt(t *testing.T) {
	_, err := apijson.Marshal(&eventv1.StepCompleted{Output: &corev1.Json{Text: `1,"duration":"9s"`}})
	assert.ErrorContains(t, err, "output is not JSON")
}

func TestABodyAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	const body = "{\r\n  \"idempotency_key\": \"é\",\r\n  \"attachments\": null,\r\n  \"input\": {\"n\": 1.0}\r\n}\r\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(body)
	require.NoError(t, err)
	for _, saved := range []string{body, "\ufeff" + body, utf16} {
		var request runv1.StartRunRequest
		require.NoError(t, apijson.Unmarshal([]byte(saved), &request))
		assert.Equal(t, "é", request.GetIdempotencyKey())
		assert.Equal(t, `{"n":1.0}`, request.GetInput().GetText())
	}
}

func TestErrorsSpeakOfWhatWasSent(t *testing.T) {
	for body, want := range map[string]string{
		`{"inputs": {}}`:                     `unknown field "inputs"; the fields are agentCheckpoint, attachments, idempotencyKey, input, model, snapshot, workflow, workspace`,
		"{\n  \"workflow\": 'a'}":            `invalid JSON at 2:15: invalid character '\'' looking for beginning of value; JSON's quotes are plain double ones, like "a"`,
		`{} {}`:                              `invalid JSON at 1:4: invalid character '{' after top-level value`,
		`{"input": [1], "workflow": 5}`:      `invalid value for string field workflow: 5`,
		`{"attachments": "a"}`:               `attachments: expected a JSON array`,
		`{"workflow": "a", "workflow": "b"}`: `duplicate field "workflow"`,
		`[]`:                                 `the body: expected a JSON object`,
		`null`:                               `the body: expected a JSON object`,
		"{\"workflow\": \"caf\xe9\"}":        `line 1, column 18 is not UTF-8 text; save the file as UTF-8`,
	} {
		assert.EqualError(t, apijson.Unmarshal([]byte(body), &runv1.StartRunRequest{}), want, body)
	}
	assert.ErrorContains(t, apijson.Unmarshal([]byte(`{"runs": [{}, {"usage": {"cost": 1}}]}`), &runv1.ListRunsResponse{}),
		`unknown field "runs[1].usage.cost"`)
}

func TestAValueInAnotherFormIsToldTheRightOne(t *testing.T) {
	read := func(body string, into proto.Message) error { return apijson.Unmarshal([]byte(body), into) }
	assert.EqualError(t, read(`{"button": "right"}`, &sandboxv1.ClickMouseRequest{}),
		`button cannot be "right"; use one of MOUSE_BUTTON_LEFT, MOUSE_BUTTON_MIDDLE, MOUSE_BUTTON_RIGHT`)
	assert.EqualError(t, read(`{"lifetime": "2h"}`, &sandboxv1.CreateSandboxRequest{}),
		`lifetime cannot be "2h"; write a duration in seconds, like "7200s" or "0.5s"`)
	assert.EqualError(t, read(`{"limits": {"memory": "512MiB"}}`, &sandboxv1.CreateSandboxRequest{}),
		`limits.memory cannot be "512MiB"; write a whole number with no unit, and a size in bytes`)
	assert.NoError(t, read(`{"button": 3, "count": null}`, &sandboxv1.ClickMouseRequest{}))
	assert.NoError(t, read(`{"lifetime": "1.5s", "limits": {"memory": "536870912", "disk": 1e9}}`, &sandboxv1.CreateSandboxRequest{}))
}
