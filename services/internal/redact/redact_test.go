package redact_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/redact"
)

const secret = "s3cr3t"

var byKey = redact.New(&corev1.Redaction{Keys: []string{"card", "número"}, KeyPatterns: []string{"(?i)token"}})

func input(r *redact.Redactor, text string) string {
	return r.Run(&runv1.Run{Input: &corev1.Json{Text: text}}).GetInput().GetText()
}

func TestKeysAndPathsHideValuesAndNothingElse(t *testing.T) {
	r := byKey.With(&corev1.Redaction{Paths: []string{"input.to[*].email", "input.by.*.pin", "output"}})
	for given, want := range map[string]string{
		`{"z":9007199254740993,"Card":{"a":1},"a":"<b>"}`: `{"z":9007199254740993,"Card":"[redacted]","a":"<b>"}`,
		`[{"c\u0061rd":1,"card":2},["card",": x"]]`:       `[{"card":"[redacted]","card":"[redacted]"},["card",": x"]]`,
		`{"myTokens":[1],"cards":2}`:                      `{"myTokens":"[redacted]","cards":2}`,
		`{"to":[{"email":1},[{"email":2}],3],"email":4}`:  `{"to":[{"email":"[redacted]"},[{"email":"[redacted]"}],3],"email":4}`,
		`{"by":{"a":{"pin":1},"pin":2}}`:                  `{"by":{"a":{"pin":"[redacted]"},"pin":2}}`,
		`{"stdout":"{\"card\": 1}\n"}`:                    `{"stdout":"{\"card\": \"[redacted]\"}\n"}`,
	} {
		assert.Equal(t, want, input(r, given))
	}
}

func TestKeysAreFoundInText(t *testing.T) {
	for given, want := range map[string]string{
		`it said "no: {"card" : "a\"b", "n": 1} twice`:    `it said "no: {"card" : "[redacted]", "n": 1} twice`,
		`{'card': {'a': "}", 'b': (1, 2)}, 'n': 1}`:       `{'card': '[redacted]', 'n': 1}`,
		`{'card': "it's", 'n': 1}`:                        `{'card': '[redacted]', 'n': 1}`,
		`{"body":"{\"card\":\"a\\\"b\\\\\",\"n\":1}"}`:    `{"body":"{\"card\":\"[redacted]\",\"n\":1}"}`,
		`"{\n \"card\":\n [\"]\"],\"n\":1}"`:              `"{\n \"card\":\n \"[redacted]\",\"n\":1}"`,
		`{"n\u00famero": 12 34, "n": 1}`:                  `{"n\u00famero": "[redacted]", "n": 1}`,
		`cut: {"card": {"a": "1`:                          `cut: {"card": "[redacted]"`,
		`{"card":`:                                        `{"card":`,
		`card: 1, "a card": 2, "card" and "discarded": 3`: `card: 1, "a card": 2, "card" and "discarded": 3`,
	} {
		assert.Equal(t, want, byKey.Text(given))
	}
}

// document returns JSON in which the secret is only ever below a hidden key.
func document(random *rand.Rand, depth int, hidden bool) any {
	noise := []string{`"`, `\`, `'`, "}", "]", "{", ",", ":", "\n", " ", "é", "card"}
	switch kind := random.IntN(5); {
	case depth == 0 || kind == 0:
		var text strings.Builder
		for range random.IntN(4) {
			text.WriteString(noise[random.IntN(len(noise))])
		}
		if hidden {
			return text.String() + secret
		}
		return text.String()
	case kind == 1:
		return []any{document(random, depth-1, hidden), document(random, depth-1, hidden)}
	case kind == 2:
		return render(random, document(random, depth-1, hidden))
	default:
		return map[string]any{"a": document(random, depth-1, hidden), "card": document(random, depth-1, true), "z": document(random, depth-1, hidden)}
	}
}

func render(random *rand.Rand, value any) string {
	text, _ := json.Marshal(value)
	if random.IntN(2) == 0 {
		text, _ = json.MarshalIndent(value, "", " ")
	}
	return string(text)
}

func TestNoNestingQuotingOrSplitLetsAValueOut(t *testing.T) {
	streamed := 0
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		value := document(random, 4, false)
		hidden := input(byKey, jsontext.Of(value))
		require.NotContains(t, hidden, secret, seed)
		require.True(t, json.Valid([]byte(hidden)), seed)

		text := render(random, value)
		require.NotContains(t, byKey.Text(text), secret, "%d: %s", seed, text)
		var sieve redact.Sieve
		var passed string
		for rest := text; rest != ""; {
			size := 1 + random.IntN(min(len(rest), 9))
			piece := &eventv1.Event{Type: "delta.stdout", Payload: &eventv1.Event_DeltaStdout{DeltaStdout: &eventv1.OutputDelta{Data: []byte(rest[:size])}}}
			if sieve.Passes(byKey, piece) {
				passed += rest[:size]
			}
			rest = rest[size:]
		}
		require.True(t, strings.HasPrefix(byKey.Text(text), passed), "%d: %s", seed, passed)
		streamed += len(passed)
	}
	assert.Positive(t, streamed)
}

func TestDeltasWaitWhenTheirEventIsHidden(t *testing.T) {
	delta := &eventv1.Event{Type: "delta.text", Step: "each[2].ask", Payload: &eventv1.Event_DeltaText{DeltaText: &eventv1.TextDelta{Text: "Hi"}}}
	for rules, want := range map[*corev1.Redaction]bool{
		{Events: []string{"custom.*"}, Paths: []string{"input", "steps.other"}}: true,
		{Events: []string{"agent.*"}}:                                           false,
		{Events: []string{"delta.text"}}:                                        false,
		{Paths: []string{"steps.ask.json.card"}}:                                false,
		{Keys: []string{"stdout"}}:                                              true,
		{Keys: []string{"Text"}}:                                                false,
		{Paths: []string{"steps.*.text"}}:                                       false,
	} {
		assert.Equal(t, want, new(redact.Sieve).Passes(redact.New(rules), delta), rules)
	}
}

func TestACommandStreamsNothingOfAHiddenKey(t *testing.T) {
	r := redact.New(&corev1.Redaction{KeyPatterns: []string{"out$"}})
	assert.False(t, new(redact.Sieve).Passes(r, &eventv1.Event{Type: "delta.stdout"}))
	assert.True(t, new(redact.Sieve).Passes(r, &eventv1.Event{Type: "delta.stderr"}))
}

// fill gives every field of a message a value, with text for each string, and takes one choice of each oneof.
func fill(m protoreflect.Message, text string, choice int) {
	for i := range m.Descriptor().Fields().Len() {
		field := m.Descriptor().Fields().Get(i)
		if oneof := field.ContainingOneof(); oneof != nil && oneof.Fields().Get(choice%oneof.Fields().Len()) != field {
			continue
		}
		switch words := protoreflect.ValueOfString(text + string(field.Name())); {
		case field.IsMap():
			m.Mutable(field).Map().Set(protoreflect.ValueOfString("k").MapKey(), words)
		case field.IsList() && field.Message() != nil:
			fill(m.Mutable(field).List().AppendMutable().Message(), text, choice)
		case field.Message() != nil && field.Name() != "redaction":
			fill(m.Mutable(field).Message(), text, choice)
		case field.Kind() == protoreflect.StringKind && !field.IsList():
			m.Set(field, words)
		}
	}
}

func TestAHiddenTypeKeepsOnlyItsLabels(t *testing.T) {
	all := redact.New(&corev1.Redaction{Events: []string{"*"}})
	payloads := (*eventv1.Event)(nil).ProtoReflect().Descriptor().Oneofs().ByName("payload").Fields()
	for i := range payloads.Len() * 5 {
		e := &eventv1.Event{Seq: proto.Int64(7), Type: "any.type"}
		fill(e.ProtoReflect().Mutable(payloads.Get(i/5)).Message(), secret, i%5)
		left := all.Event(e).String()
		for _, content := range []string{"text", "message", "comment", "reason", "stdin", "env", "cwd", "error", "system", "url", "key", "host"} {
			assert.NotRegexp(t, secret+content+`\b`, left)
		}
		assert.EqualValues(t, 7, e.GetSeq())
	}
	failed := &eventv1.RunFailed{Error: &corev1.Error{Code: "timeout", Message: secret}}
	assert.True(t, all.Event(&eventv1.Event{Payload: &eventv1.Event_RunFailed{RunFailed: failed}}).GetRedacted())
	assert.Equal(t, []string{"timeout", redact.Mark}, []string{failed.GetError().GetCode(), failed.GetError().GetMessage()})
}

func TestALogIsRedacted(t *testing.T) {
	var out bytes.Buffer
	log := slog.New(slog.NewJSONHandler(&out, &slog.HandlerOptions{ReplaceAttr: byKey.Attribute}))
	log.Warn(`got {"card":"`+secret+`"}`, "token", secret, "error", errors.New(`{"card":"`+secret+`"}`), "count", 3)
	assert.NotContains(t, out.String(), secret)
	assert.Contains(t, out.String(), `"count":3`)
}

func TestRulesAppliedInTurnHideWhatACommandPrinted(t *testing.T) {
	caught := &corev1.Json{Text: `{"error":{"code":"exit_status","message":"the command printed TWELVE-CHARS"}}`}
	byRun, byServer := redact.New(&corev1.Redaction{Keys: []string{"code"}}), redact.New(&corev1.Redaction{Keys: []string{"stderr"}})
	assert.NotContains(t, byServer.Metadata(byRun.Metadata(caught)).GetText(), "TWELVE-CHARS")
}
