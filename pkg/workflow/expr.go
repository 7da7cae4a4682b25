package workflow

import "strings"

// Expr returns a CEL expression as it is written in a value. Alone, it keeps the type of its result.
func Expr(cel string) string {
	return "${{ " + cel + " }}"
}

// Literal returns a text in which nothing counts as an expression. Use it for one that comes from elsewhere.
func Literal(text string) string {
	return strings.ReplaceAll(text, "${{", Expr("'${{'"))
}

// Condition is a CEL expression that gives true or false, with or without its ${{ }}.
type Condition string

func (c Condition) cel() string {
	text := strings.TrimSpace(string(c))
	if strings.HasPrefix(text, "${{") && strings.HasSuffix(text, "}}") {
		return strings.TrimSpace(text[len("${{") : len(text)-len("}}")])
	}
	return text
}

// unless returns the condition that c holds and other does not, where either may be absent.
func (c Condition) unless(other Condition) Condition {
	switch {
	case other == "":
		return c
	case c == "":
		return Condition("!(" + other.cel() + ")")
	}
	return Condition("(" + c.cel() + ") && !(" + other.cel() + ")")
}
