package desktop

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

const longestCombination = 80

// modifiers and otherKeys have a line for each key: X's name, and then what else it is called.
const (
	modifiers = `
	Control_L ctrl control ctl ctrlleft controlleft
	Control_R ctrlright controlright
	Shift_L shift shiftleft
	Shift_R shiftright
	Alt_L alt option opt altleft
	Alt_R altright
	Super_L super cmd command meta win windows superleft metaleft
	Super_R superright metaright`

	otherKeys = `
	Return enter
	KP_Enter numpadenter
	Escape esc
	Tab
	BackSpace
	Delete del
	Insert ins
	space spacebar
	Home
	End
	Prior pageup pgup
	Next pagedown pgdn pgdown
	Up arrowup uparrow
	Down arrowdown downarrow
	Left arrowleft leftarrow
	Right arrowright rightarrow
	Caps_Lock
	Num_Lock
	Scroll_Lock
	Print printscreen prtsc
	Pause break
	Menu contextmenu apps
	plus
	minus dash hyphen
	equal equals
	comma
	period dot
	slash
	backslash
	semicolon
	colon
	apostrophe quote
	grave backquote backtick
	bracketleft
	bracketright
	underscore
	asterisk
	question
	less
	greater`
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// plain makes Page_Down, "page down" and PageDown one name.
func plain(name string) string {
	return strings.ToLower(separators.Replace(name))
}

func byName(table string) map[string]string {
	keysyms := map[string]string{}
	for line := range strings.Lines(table) {
		names := strings.Fields(line)
		for _, name := range names {
			keysyms[plain(name)] = names[0]
		}
	}
	return keysyms
}

var (
	modifierNames = sync.OnceValue(func() map[string]string { return byName(modifiers) })
	keyNames      = sync.OnceValue(func() map[string]string {
		keysyms := byName(modifiers + otherKeys)
		for i := range 12 {
			keysyms[fmt.Sprint("f", i+1)] = fmt.Sprint("F", i+1)
		}
		return keysyms
	})
)

// Key presses a key with any modifiers, written like ctrl+shift+Tab.
func Key(combination string) (Action, error) {
	if combination == "" || len(combination) > longestCombination {
		return Action{}, invalidf("%.80q is not a key; write one like Enter or ctrl+c", combination)
	}
	var keysyms []string
	for rest := combination; ; {
		// The first character is never a separator, so that ctrl++ ends in the key +.
		name, after, more := strings.Cut(rest[1:], "+")
		if name = rest[:1] + name; !more {
			last, err := lastKey(name, len(keysyms) > 0)
			return Action{"key " + strings.Join(append(keysyms, last), "+")}, err
		}
		modifier := modifierNames()[plain(name)]
		switch rest = strings.TrimLeft(after, " "); {
		case modifier == "":
			return Action{}, invalidf("%q in %q is not a modifier, which are ctrl, shift, alt and super; press other keys one at a time", name, combination)
		case rest == "":
			return Action{}, invalidf("%q ends with no key; write one like ctrl+c", combination)
		case !slices.Contains(keysyms, modifier):
			keysyms = append(keysyms, modifier)
		}
	}
}

func lastKey(name string, modified bool) (string, error) {
	if modified {
		// Ctrl+C is how menus write ctrl+c, and does not mean that shift is held.
		name = strings.ToLower(strings.TrimSpace(name))
	}
	if len(name) == 1 && ' ' <= name[0] && name[0] <= '~' {
		return keysym(rune(name[0])), nil
	} else if known := keyNames()[plain(name)]; known != "" {
		return known, nil
	}
	return "", invalidf("unknown key %q; write one ASCII character or a name like Enter, Escape, Tab, Backspace, Delete, Up, PageDown, Home or F5, "+
		"after any modifiers as in ctrl+shift+t. For text, use the action type", name)
}
