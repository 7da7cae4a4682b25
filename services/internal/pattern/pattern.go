// Package pattern handles users' patterns: names with wildcards, and what a regular expression
// will cost before it is compiled.
package pattern

import "regexp/syntax"

// longest is the length past which parsing an expression is itself too costly.
const longest = 16 << 10

// Size returns about how many instructions an expression compiles to. Matching may take that many
// steps for each character. One that is too long to be measured has a size that no budget allows.
func Size(expression string) int {
	if len(expression) > longest {
		return 1 << 30
	}
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return len(expression)
	}
	return len(expression) + size(tree)
}

func size(tree *syntax.Regexp) int {
	total := 1
	for _, part := range tree.Sub {
		total += size(part)
	}
	switch tree.Op {
	case syntax.OpLiteral:
		return len(tree.Rune)
	case syntax.OpCharClass:
		return total + len(tree.Rune)/64
	case syntax.OpRepeat:
		return total * max(tree.Min, tree.Max, 1)
	default:
		return total
	}
}
