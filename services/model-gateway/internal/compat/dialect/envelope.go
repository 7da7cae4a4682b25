package dialect

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"slices"
	"strings"
	"unicode/utf8"

	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
)

// An envelope lets a client keep what its dialect has no fields for, so that the server keeps
// nothing. It is this prefix, and in base64 an outline's JSON with a checksum. It is not signed,
// because a forged one holds nothing but what its sender wants a model to be given.
const envelopePrefix = "runmesh1."

// outline is an assistant's message, less the text and the calls that the client has anyway.
type outline struct {
	Model string `json:"model"`
	Slots []slot `json:"slots"`
}

// slot is a part: thinking in full, the length of a text, or the id of a call.
type slot struct {
	Thinking *modelv1.Thinking `json:"thinking,omitempty"`
	Length   *int              `json:"length,omitempty"`
	Call     string            `json:"call,omitempty"`
	Opaque   string            `json:"opaque,omitempty"`
}

// seal returns a message's envelope, or "" if it needs none.
func seal(message *modelv1.Message) string {
	if !slices.ContainsFunc(message.GetParts(), func(part *modelv1.Part) bool { return part.GetThinking() != nil || part.GetOpaque() != "" }) {
		return ""
	}
	o := outline{Model: message.GetModel()}
	for _, part := range message.GetParts() {
		s := slot{Thinking: part.GetThinking(), Call: part.GetToolCall().GetId(), Opaque: part.GetOpaque()}
		if s.Thinking == nil && s.Call == "" {
			s.Length = new(len(part.GetText()))
		}
		o.Slots = append(o.Slots, s)
	}
	var content bytes.Buffer
	Encode(&content, o)
	return envelopePrefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(content.Bytes(), crc32.ChecksumIEEE(content.Bytes())))
}

// unseal returns the outline in an envelope, or nil if it is damaged or somebody else's. It adds to
// a count of JSON values, as checkShape does.
func unseal(envelope string, values *int) *outline {
	encoded, ours := strings.CutPrefix(envelope, envelopePrefix)
	if !ours {
		return nil
	}
	sealed, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || len(sealed) < crc32.Size {
		return nil
	}
	content, sum := sealed[:len(sealed)-crc32.Size], sealed[len(sealed)-crc32.Size:]
	o := &outline{}
	if crc32.ChecksumIEEE(content) != binary.BigEndian.Uint32(sum) || checkShape(content, values) != nil || json.Unmarshal(content, o) != nil {
		return nil
	}
	return o
}

// fill returns the message's parts, with the text and the calls that the client sent. The client's
// word counts where it has changed them.
func (o *outline) fill(sent []*modelv1.Part) []*modelv1.Part {
	var whole strings.Builder
	calls := map[string]*modelv1.Part{}
	for _, part := range sent {
		whole.WriteString(part.GetText())
		if call := part.GetToolCall(); call != nil {
			calls[call.GetId()] = part
		}
	}
	text, lastText := whole.String(), -1
	for i, s := range o.Slots {
		if s.Thinking == nil && s.Length != nil {
			lastText = i
		}
	}

	var parts []*modelv1.Part
	placed := map[*modelv1.Part]bool{}
	for i, s := range o.Slots {
		part := calls[s.Call]
		switch {
		case s.Thinking != nil:
			part = &modelv1.Part{Content: &modelv1.Part_Thinking{Thinking: s.Thinking}}
		case s.Length != nil:
			head := text
			if i != lastText {
				head = prefix(text, *s.Length)
			}
			part, text = Text(head), text[len(head):]
		case part == nil || placed[part]:
			continue
		}
		part.Opaque, placed[part] = s.Opaque, true
		parts = append(parts, part)
	}
	for _, part := range sent {
		if !placed[part] && (part.GetText() == "" || lastText < 0) {
			parts = append(parts, part)
		}
	}
	return slices.DeleteFunc(parts, isBlank)
}

// prefix returns the first bytes of a text, or all of it if it cannot be cut there.
func prefix(text string, length int) string {
	if length < 0 || length >= len(text) || !utf8.RuneStart(text[length]) {
		return text
	}
	return text[:length]
}
