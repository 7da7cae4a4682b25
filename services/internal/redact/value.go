package redact

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/fault"
)

const markJSON = `"` + Mark + `"`

// mayBeExitCode also takes a code that other rules have hidden already, as in the index of runs.
func mayBeExitCode(member jsontext.Member) bool {
	return member.Key == "code" && (member.Value == jsontext.Of(fault.ExitStatus) || member.Value == markJSON)
}

// value returns compact JSON with what the keys and some paths name hidden. All else stays as it was.
func (r *Redactor) value(text string, at paths) string {
	switch {
	case text == "":
		return text
	case at.endHere():
		return markJSON
	case len(at) == 0 && (!r.goesByKey() || !strings.Contains(text, ":")):
		return text
	}
	var hidden string
	var err error
	switch text[0] {
	case '{':
		hidden, err = r.object(text, at)
	case '[':
		hidden, err = r.list(text, at)
	case '"':
		hidden, err = r.string(text)
	default:
		return r.Text(text)
	}
	if err != nil {
		return markJSON
	}
	return hidden
}

func (r *Redactor) object(text string, at paths) (string, error) {
	members, err := jsontext.Members(text)
	// An error that was caught is part of an output.
	if slices.ContainsFunc(members, mayBeExitCode) && r.hidesPrinted() {
		at = append(paths{{"message"}}, at...)
	}
	changed := false
	for i, member := range members {
		if members[i].Value = markJSON; !r.hidesKey(member.Key) {
			members[i].Value = r.value(member.Value, at.below(member.Key))
		}
		changed = changed || members[i].Value != member.Value
	}
	if !changed {
		return text, err
	}
	return jsontext.Object(members...), err
}

func (r *Redactor) list(text string, at paths) (string, error) {
	items, err := jsontext.Items(text)
	for i, item := range items {
		items[i] = r.value(item, at)
	}
	return jsontext.Array(items...), err
}

func (r *Redactor) string(text string) (string, error) {
	var plain string
	err := json.Unmarshal([]byte(text), &plain)
	if hidden := r.Text(plain); hidden != plain {
		return jsontext.Of(hidden), err
	}
	return text, err
}
