package terminal

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
)

func TestExactHidesNothing(t *testing.T) {
	for value, want := range map[string]string{
		`{"n":9007199254740993,"s":"5"}`:    "n: 9007199254740993\ns: \"5\"",
		`{"code":"a\nn: 1","x":[1]}`:        "code: |\n  a\n  n: 1\nx: [\n  1\n]",
		`{"code":"rm x\rls\n"}`:             `code: "rm x\rls\n"`,
		`{"to: a\nb":null}`:                 `"to: a\nb": null`,
		"\"a\u200b\u202e\U000e0041\u00a0\"": `"a\u200b\u202e\udb40\udc41\u00a0"`,
		`{}`:                                `{}`,
	} {
		assert.Equal(t, want, ansi.Strip(strings.Join(Exact(value), "\n")))
	}
}
