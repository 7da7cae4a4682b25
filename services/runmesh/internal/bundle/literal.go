package bundle

import (
	"strings"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// scope is a text that settings are written in.
type scope interface {
	scanAt(offset int) *scanner
	placeOf(offset int) place
	// constant returns where the value of a name is written. The scope is nil if it is not known to be one.
	constant(name string) (in scope, offset int)
}

// These end constants that are made of themselves, or that double again and again.
const (
	mostNesting = 200
	mostRead    = 16 * units.MiB
)

// evaluation is that of one program's settings. After its first mistake, what it gives is of no use.
type evaluation struct {
	mistakes Mistakes
	depth    int
	read     units.Size
}

// literal reads values that are made of literals and constants.
type literal struct {
	*evaluation
	*scanner
	scope scope
}

func (e *evaluation) at(in scope, offset int) literal {
	return literal{e, in.scanAt(offset), in}
}

var keywords = map[bool]map[string]string{
	false: {"true": "true", "false": "false", "null": "null"},
	true:  {"True": "true", "False": "false", "None": "null"},
}

func (l literal) fail(at token, message string) {
	if l.mistakes == nil {
		l.mistakes = l.scope.placeOf(at.offset).mistake("%s", message)
	}
}

func (l literal) refuse(at token) {
	l.fail(at, "this is computed, and settings are read without running the program; write a literal, or a constant that is one")
}

func (l literal) expect(text string) {
	if !l.skip(text) {
		l.refuse(l.token)
	}
}

func (l literal) value() *value {
	sum := l.term()
	for l.text == "+" && l.mistakes == nil {
		plus, more := l.next(), l.term()
		if sum.kind != more.kind || sum.kind != yamldoc.String && (sum.kind != yamldoc.List || !l.python) {
			l.refuse(plus)
		}
		sum.text, sum.items = sum.text+more.text, append(sum.items, more.items...)
	}
	return sum
}

func (l literal) term() *value {
	v := l.atom()
	for !l.python && l.mistakes == nil && l.skip(".") {
		if key := l.next(); v.field(key.text) == nil {
			l.refuse(key)
		} else {
			v = v.field(key.text).value
		}
	}
	return v
}

func (l literal) atom() *value {
	if l.depth++; l.depth > mostNesting || l.read > mostRead {
		l.fail(l.token, "the settings have no end here; is a constant made of itself?")
	}
	defer func() { l.depth-- }()
	if l.mistakes != nil {
		return &value{}
	}
	l.read += units.Size(len(l.text) + 100)
	at, first := l.scope.placeOf(l.offset), l.token
	switch json := keywords[l.python][first.text]; {
	case first.kind == quoted:
		return at.text(l.strings())
	case first.kind == number || first.text == "-":
		return l.number(at)
	case l.skip("{"):
		return l.object(at, "}")
	case l.skip("["):
		return l.list(at, "]", nil)
	case l.skip("("):
		return l.bracketed(at)
	case json == "null":
		l.next()
		return &value{place: at, text: json}
	case json != "":
		l.next()
		return &value{place: at, kind: yamldoc.Bool, text: json}
	case l.python && l.skip("dict"):
		l.expect("(")
		return l.object(at, ")")
	default:
		return l.named(l.next())
	}
}

// strings reads those that stand side by side, which Python joins.
func (l literal) strings() string {
	var joined strings.Builder
	for l.kind == quoted {
		piece := l.next()
		text, constant := unquote(piece.text, l.python)
		if joined.WriteString(text); !constant {
			l.refuse(piece)
		}
	}
	return joined.String()
}

func (l literal) number(at place) *value {
	negative, digits := l.skip("-"), l.next()
	text, finite := numberJSON(digits.text)
	if digits.kind != number || !finite {
		l.refuse(digits)
	} else if negative {
		text = "-" + text
	}
	return &value{place: at, kind: yamldoc.Number, text: text}
}

func (l literal) named(name token) *value {
	in, offset := l.scope.constant(name.text)
	if in == nil {
		l.refuse(name)
		return &value{}
	}
	definition := l.at(in, offset)
	v := definition.value()
	if !definition.endsStatement() {
		definition.refuse(definition.token)
	}
	return v
}

// bracketed reads what follows a round bracket: one value, or a tuple.
func (l literal) bracketed(at place) *value {
	if l.text == ")" || l.text == "*" {
		return l.list(at, ")", nil)
	}
	first := l.value()
	if l.python && l.skip(",") {
		return l.list(at, ")", []*value{first})
	}
	l.expect(")")
	return first
}

// entries reads up to a closing bracket.
func (l literal) entries(closing string, entry func()) {
	for l.mistakes == nil && !l.skip(closing) {
		if entry(); l.text != closing {
			l.expect(",")
		}
	}
}

// spread reads a value of some kind, if one is spread here.
func (l literal) spread(inPython string, kind yamldoc.Kind) *value {
	start := l.token
	if !l.skip("...") && !l.skip(inPython) {
		return nil
	}
	v := l.value()
	if v.kind != kind {
		l.refuse(start)
	}
	return v
}

func (l literal) list(at place, closing string, items []*value) *value {
	l.entries(closing, func() {
		if spread := l.spread("*", yamldoc.List); spread != nil {
			items = append(items, spread.items...)
		} else {
			items = append(items, l.value())
		}
	})
	return &value{place: at, kind: yamldoc.List, items: items}
}

// object reads a map, or with a round bracket Python's arguments by keyword.
func (l literal) object(at place, closing string) *value {
	object := at.object()
	l.entries(closing, func() {
		spread := l.spread("**", yamldoc.Map)
		if spread == nil {
			object.set(l.field(closing == ")"))
			return
		}
		for _, f := range spread.fields {
			object.set(f.key, f.value)
		}
	})
	return object
}

func (l literal) field(byKeyword bool) (key, to *value) {
	start := l.token
	switch {
	case byKeyword:
		if l.next(); start.kind != word || !l.skip("=") {
			l.fail(start, `expected a setting with its name, like name="hello"`)
		}
		return l.scope.placeOf(start.offset).text(start.text), l.value()
	case !l.python && start.kind == word:
		key = l.scope.placeOf(start.offset).text(l.next().text)
		if l.text != ":" {
			return key, l.named(start)
		}
	case !l.python && l.skip("["):
		key = l.value()
		l.expect("]")
	default:
		key = l.value()
	}
	if key.kind != yamldoc.String && key.kind != yamldoc.Number {
		l.fail(start, "a key must be a string")
	}
	l.expect(":")
	return key.place.text(key.text), l.value()
}
