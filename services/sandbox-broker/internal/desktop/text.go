package desktop

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Left to itself, xdotool types a character that the keyboard lacks by binding it to a key for an
// instant. A program that is slow to look the key up then misses it, and capitals come out small. So
// such characters are put on the AltGr levels of ordinary keys beforehand, and stay there.

const longestText = 4096

// keymap is the layout that Xvfb starts with, and a place for more.
const keymap = `keymap xkb_keymap { xkb_keycodes { include "evdev+aliases(qwerty)" }; xkb_types { include "complete" }; ` +
	`xkb_compat { include "complete" }; xkb_symbols { include "pc+us+inet(evdev)" %s}; };`

// hostKeys each take two more characters.
var hostKeys = strings.Fields(`
	AE01 AE02 AE03 AE04 AE05 AE06 AE07 AE08 AE09 AE10 AE11 AE12 AD01 AD02 AD03 AD04 AD05 AD06 AD07 AD08 AD09 AD10 AD11 AD12
	AC01 AC02 AC03 AC04 AC05 AC06 AC07 AC08 AC09 AC10 AC11 AB01 AB02 AB03 AB04 AB05 AB06 AB07 AB08 AB09 AB10`)

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Type types text, in which a line break is Enter.
func Type(text string) (Action, error) {
	if count := utf8.RuneCountInString(text); count == 0 || count > longestText {
		return Action{}, invalidf("the text to type has %d characters, and may have 1 to %d", count, longestText)
	}
	rest := []rune(lineBreaks.Replace(text))
	if i := slices.IndexFunc(rest, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }); i >= 0 {
		return Action{}, invalidf("the text has the control character %U, which no key types; press a key such as Escape or ctrl+c with the action key", rest[i])
	}
	var steps []string
	for len(rest) > 0 {
		length, extra := fitting(rest)
		keys := make([]string, length)
		for i, r := range rest[:length] {
			keys[i] = keysym(r)
		}
		typing := "key --clearmodifiers --delay 8 " + strings.Join(keys, " ")
		if rest = rest[length:]; len(extra) == 0 {
			steps = append(steps, typing)
		} else {
			// The pause lets the program read these keys before another layout replaces theirs.
			steps = append(steps, layout(extra), typing, "sleep 0.3")
		}
	}
	return Action{strings.Join(steps, "\n")}, nil
}

// fitting returns how much of a text one layout can type, and the characters which that must add.
func fitting(text []rune) (length int, extra []rune) {
	for i, r := range text {
		if r < utf8.RuneSelf || slices.Contains(extra, r) {
			continue
		} else if len(extra) == 2*len(hostKeys) {
			return i, extra
		}
		extra = append(extra, r)
	}
	return len(text), extra
}

func layout(extra []rune) string {
	var keys strings.Builder
	for i, pair := range slices.Collect(slices.Chunk(extra, 2)) {
		fmt.Fprintf(&keys, `key <%s> { type = "FOUR_LEVEL", [ NoSymbol, NoSymbol, %s, %s ] }; `, hostKeys[i], keysym(pair[0]), keysym(pair[len(pair)-1]))
	}
	return fmt.Sprintf(keymap, keys.String())
}

// keysym returns X's name for a character.
func keysym(r rune) string {
	switch r {
	case '\n':
		return "Return"
	case '\t':
		return "Tab"
	default:
		return fmt.Sprintf("U%04X", r)
	}
}
