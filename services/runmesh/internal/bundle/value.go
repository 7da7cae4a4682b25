package bundle

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// value is a setting, with the place where it is written.
type value struct {
	place place
	kind  yamldoc.Kind
	// text is a string as it is, and any other scalar as JSON.
	text   string
	items  []*value
	fields []field
}

type field struct {
	key, value *value
}

func (p place) text(text string) *value { return &value{place: p, kind: yamldoc.String, text: text} }
func (p place) object() *value          { return &value{place: p, kind: yamldoc.Map} }

// field returns nil if there is none with that key.
func (v *value) field(key string) *field {
	if i := slices.IndexFunc(v.fields, func(f field) bool { return f.key.text == key }); i >= 0 {
		return &v.fields[i]
	}
	return nil
}

// set replaces an earlier field with the key, as both languages do.
func (v *value) set(key, to *value) *value {
	if earlier := v.field(key.text); earlier != nil {
		*earlier = field{key, to}
	} else {
		v.fields = append(v.fields, field{key, to})
	}
	return v
}

// take removes a field and returns its value, or nil.
func (v *value) take(key string) *value {
	taken := v.field(key)
	if taken == nil {
		return nil
	}
	was := taken.value
	v.fields = slices.DeleteFunc(v.fields, func(f field) bool { return f.key.text == key })
	return was
}

// origin ties the start of a key or a value in a workflow file to where the author wrote it.
type origin struct {
	written yamldoc.Position
	place   place
}

// writer writes indented JSON.
type writer struct {
	text    strings.Builder
	at      yamldoc.Position
	origins []origin
}

func write(document *value) *Workflow {
	w := writer{at: yamldoc.Position{Line: 1, Column: 1}}
	w.value(document, 0)
	w.newLine(0)
	return &Workflow{Source: w.text.String(), origins: w.origins}
}

func (w *writer) value(v *value, depth int) {
	switch w.origins = append(w.origins, origin{w.at, v.place}); v.kind {
	case yamldoc.Map:
		w.each("{", "}", len(v.fields), depth, func(i int) {
			w.value(v.fields[i].key, depth+1)
			w.put(": ")
			w.value(v.fields[i].value, depth+1)
		})
	case yamldoc.List:
		w.each("[", "]", len(v.items), depth, func(i int) { w.value(v.items[i], depth+1) })
	case yamldoc.String:
		w.put(jsontext.Of(v.text))
	default:
		w.put(v.text)
	}
}

func (w *writer) each(opening, closing string, count, depth int, entry func(i int)) {
	w.put(opening)
	for i := range count {
		w.newLine(depth + 1)
		if entry(i); i < count-1 {
			w.put(",")
		} else {
			w.newLine(depth)
		}
	}
	w.put(closing)
}

func (w *writer) put(text string) {
	w.text.WriteString(text)
	w.at.Column += utf8.RuneCountInString(text)
}

func (w *writer) newLine(depth int) {
	w.text.WriteByte('\n')
	w.at = yamldoc.Position{Line: w.at.Line + 1, Column: 1}
	w.put(strings.Repeat("  ", depth))
}
