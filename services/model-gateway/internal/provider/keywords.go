package provider

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/jsontext"
)

// Keywords are one level of a JSON Schema, in order. Their values are JSON text.
type Keywords []jsontext.Member

// KeywordsOf takes a schema apart. One that is no object, such as true, has no keywords.
func KeywordsOf(schema string) Keywords {
	if schema == "" {
		return nil
	}
	members, _ := jsontext.Members(schema)
	return members
}

// Get returns a keyword's value, or "".
func (k *Keywords) Get(keyword string) string {
	if i := k.index(keyword); i >= 0 {
		return (*k)[i].Value
	}
	return ""
}

// Set changes a keyword's value in its place, or adds the keyword at the end.
func (k *Keywords) Set(keyword, value string) {
	if i := k.index(keyword); i >= 0 {
		(*k)[i].Value = value
		return
	}
	*k = append(*k, jsontext.Member{Key: keyword, Value: value})
}

// Rename gives a keyword another name in its place, unless that name is taken.
func (k *Keywords) Rename(from, to string) {
	if i := k.index(from); i >= 0 && k.index(to) < 0 {
		(*k)[i].Key = to
	}
}

// Delete removes keywords.
func (k *Keywords) Delete(keywords ...string) {
	*k = slices.DeleteFunc(*k, func(m jsontext.Member) bool { return slices.Contains(keywords, m.Key) })
}

// Is reports whether a type, such as "object", is the schema's or one of them.
func (k *Keywords) Is(kind string) bool { return strings.Contains(k.Get("type"), `"`+kind+`"`) }

// Describe moves the keywords that an API forbids to the description, where the model still sees them.
func (k *Keywords) Describe(forbidden func(keyword, value string) bool) {
	var moved Keywords
	*k = slices.DeleteFunc(*k, func(m jsontext.Member) bool {
		move := m.Key != "description" && forbidden(m.Key, m.Value)
		if move {
			moved = append(moved, m)
		}
		return move
	})
	if moved != nil {
		description := strings.TrimSpace(unquote(k.Get("description")) + "\n\nIt must also fit " + moved.String())
		k.Set("description", jsontext.Of(description))
	}
}

// With returns the keywords, followed by those of others that they lack.
func (k *Keywords) With(others Keywords) Keywords {
	has := make(map[string]bool, len(*k))
	for _, m := range *k {
		has[m.Key] = true
	}
	return slices.Concat(*k, slices.DeleteFunc(slices.Clone(others), func(m jsontext.Member) bool { return has[m.Key] }))
}

// Definitions returns the schemas that a root defines, by the value of a $ref to each.
func (k *Keywords) Definitions() map[string]string {
	definitions := map[string]string{}
	for _, section := range []string{"$defs", "definitions"} {
		for _, definition := range KeywordsOf(k.Get(section)) {
			definitions[jsontext.Of("#/"+section+"/"+definition.Key)] = definition.Value
		}
	}
	return definitions
}

// String returns the schema.
func (k *Keywords) String() string { return jsontext.Object(*k...) }

func (k *Keywords) index(keyword string) int {
	return slices.IndexFunc(*k, func(m jsontext.Member) bool { return m.Key == keyword })
}

// unquote returns the string that some JSON is, or "".
func unquote(value string) string {
	var text string
	_ = json.Unmarshal([]byte(value), &text)
	return text
}
