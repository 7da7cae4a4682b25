package machine

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// checkArguments holds those of a model, a hook and a person to the same rules.
func (a *agent) checkArguments(s *State, name, arguments string) error {
	tool := a.tool(s, name)
	switch {
	case !strings.HasPrefix(arguments, "{"):
		return errors.New("a call's arguments must be an object")
	case a.definition.Runtime != nil:
		return nil
	case tool == workflow.Builtin(workflow.ReadFile) && !a.mayRead(decoded[fields](arguments).text("path")):
		return fmt.Errorf("only saved results may be read, such as %s", a.saved[len(a.saved)-1])
	}
	keys := keyCheck{
		decoder: json.NewDecoder(strings.NewReader(arguments)), read: map[string]fields{},
		anyCase: len(a.definition.BeforeTool) > 0 || matchesAny(a.definition.RequireApproval, name),
	}
	keys.decoder.UseNumber()
	if err := keys.value(json.RawMessage(tool.Input.Text())); err != nil {
		return err
	}
	return checkArguments(tool, arguments)
}

// mayRead keeps the read_file that comes with a saved result from opening the whole sandbox.
func (a *agent) mayRead(path string) bool {
	narrowed := a.turn.prepared.GetNarrowed() && !matchesAny(a.turn.prepared.GetTools(), workflow.ReadFile)
	return slices.Contains(a.saved, path) || slices.Contains(a.definition.Tools, workflow.Builtin(workflow.ReadFile)) && !narrowed
}

// keyCheck refuses the keys that a gate could read in one way and a tool in another.
type keyCheck struct {
	decoder *json.Decoder
	// anyCase is set where a gate looks, because some tools, such as those in Go, ignore a key's case.
	anyCase bool
	// read has the parts of the schema that have been decoded.
	read map[string]fields
}

// value checks the next one, which a schema may describe.
func (k keyCheck) value(schema json.RawMessage) error {
	token, err := k.decoder.Token()
	if _, nests := token.(json.Delim); err != nil || !nests {
		return err
	}
	keywords := k.fields(schema)
	if token == json.Delim('{') {
		err = k.members(k.fields(keywords["properties"]))
	}
	for err == nil && k.decoder.More() {
		err = k.value(keywords["items"])
	}
	if err == nil {
		_, err = k.decoder.Token()
	}
	return err
}

func (k keyCheck) members(properties fields) error {
	seen, spellings := map[string]bool{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		spellings[caseless(name)] = name
	}
	for k.decoder.More() {
		token, err := k.decoder.Token()
		key, _ := token.(string)
		switch other, known := spellings[caseless(key)]; {
		case err != nil:
			return err
		case seen[key]:
			return fmt.Errorf("the key %.80q is there twice", key)
		case k.anyCase && known && other != key && properties[key] == nil:
			return fmt.Errorf("the key %.80q differs from %.80q only in case", key, other)
		}
		seen[key], spellings[caseless(key)] = true, key
		if err := k.value(properties[key]); err != nil {
			return err
		}
	}
	return nil
}

func (k keyCheck) fields(part json.RawMessage) fields {
	if _, known := k.read[string(part)]; !known {
		k.read[string(part)] = decoded[fields](string(part))
	}
	return k.read[string(part)]
}

func caseless(key string) string {
	return strings.ToLower(strings.ToUpper(key))
}
