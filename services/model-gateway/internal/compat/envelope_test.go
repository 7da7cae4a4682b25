package compat

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	pt "github.com/runmesh/runmesh/services/model-gateway/internal/providertest"
)

func marked(part *modelv1.Part, opaque string) *modelv1.Part {
	part.Opaque = opaque
	return part
}

// echo returns the request of a client that sends an answer back.
func echo(t *testing.T, path string, parts ...*modelv1.Part) string {
	switch reply := says(parts...).post(t, path, question+`,"thinking":{"type":"adaptive"}}`); path {
	case chatPath:
		return `{"model":"m","messages":[` + reply.field(t, "choices", "message") + `]}`
	case responsesPath:
		return `{"model":"m","input":` + reply.field(t, "output") + `}`
	default:
		return `{"model":"m","messages":[{"role":"assistant","content":` + reply.field(t, "content") + `}]}`
	}
}

func TestOpaqueReasoningSurvivesAClient(t *testing.T) {
	signed, hidden := pt.Thinking(&modelv1.Thinking{Text: "Hm.", Signature: "c2ln"}), pt.Thinking(&modelv1.Thinking{Encrypted: "ZW5j"})
	for _, parts := range [][]*modelv1.Part{
		{signed, pt.Text("Né"), pt.Call("a", "look", exactArguments), hidden, marked(pt.Text("xt"), "t"), marked(pt.Call("b", "look", "{}"), "c")},
		{marked(pt.Call("a", "look", "{}"), "c"), pt.Malformed("b", "look", "{")},
		{pt.Text("Hi"), marked(pt.Text(""), "t")},
		{hidden},
	} {
		for _, path := range paths {
			pt.AssertEqual(t, answer(parts...).GetMessage(), prompt(t, path, echo(t, path, parts...)).GetMessages()[0])
		}
	}
}

func TestAClientsChangesCountOverTheEnvelope(t *testing.T) {
	signed := pt.Thinking(&modelv1.Thinking{Signature: "c2ln"})
	for _, path := range paths {
		request := echo(t, path, signed, pt.Text("<"), pt.Text(">"), marked(pt.Call("old", "look", "{}"), "c"))
		request = strings.NewReplacer(`"<>"`, `"été"`, `"old"`, `"new"`).Replace(request)
		pt.AssertEqual(t, answer(signed, pt.Text("été"), pt.Call("new", "look", "{}")).GetMessage(), prompt(t, path, request).GetMessages()[0])
	}
}

func TestADamagedEnvelopeIsDropped(t *testing.T) {
	for _, path := range paths {
		request := echo(t, path, pt.Thinking(&modelv1.Thinking{Text: "Hm.", Signature: "c2ln"}), pt.Text("Hi"))
		envelope := regexp.MustCompile(`runmesh1\.[\w-]+`).FindString(request)
		for i := range len(envelope) - 1 {
			for _, damaged := range []string{envelope[:i], envelope[:i] + string(envelope[i]^1) + envelope[i+1:]} {
				pt.AssertEqual(t, pt.Assistant(pt.Text("Hi")), prompt(t, path, strings.Replace(request, envelope, damaged, 1)).GetMessages()[0])
			}
		}
	}
}

func TestAPlainAnswerHasNoEnvelope(t *testing.T) {
	for _, path := range paths {
		assert.NotContains(t, echo(t, path, pt.Text("Hi"), pt.Call("a", "look", "{}")), "runmesh1.")
	}
	reply := says(marked(pt.Text("Hi"), "t")).post(t, messagesPath, whole)
	assert.JSONEq(t, `[{"type":"text","text":"Hi"}]`, reply.field(t, "content"), "this client expects no thinking")
}

func TestARepeatedCallIDIsReplaced(t *testing.T) {
	reply := says(pt.Call("a", "look", "{}"), pt.Call("c", "look", "{}"), pt.Call("c", "look", "{}")).post(t, messagesPath, placeholders.Replace(fullRequests[messagesPath]))
	assert.Regexp(t, `"id":"call_3".*"id":"c".*"id":"call_5"`, reply.body())
}
