package bundle

import (
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

var escapePattern = regexp.MustCompile(`\\(u\{[[:xdigit:]]+\}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|x[[:xdigit:]]{2}|[0-7]{1,3}|(?s:.))`)

var plainEscapes = map[string]string{
	"\n": "", `\`: `\`, `'`: `'`, `"`: `"`, "a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v",
}

// unquote returns the text of a string's token, unless that is computed, is bytes, or names a character.
func unquote(token string, python bool) (text string, constant bool) {
	opening := quotePattern.FindStringSubmatch(token)
	text = token[len(opening[0]) : len(token)-len(opening[1])]
	if prefix := strings.ToLower(strings.TrimSuffix(opening[0], opening[1])); prefix != "" && prefix != "u" {
		return text, prefix == "r"
	}
	constant = true
	text = escapePattern.ReplaceAllStringFunc(text, func(escape string) string {
		body := escape[1:]
		if plain, known := plainEscapes[body]; known {
			return plain
		}
		digits, base := body, 8
		if strings.ContainsAny(body[:1], "uUx") {
			digits, base = strings.Trim(body[1:], "{}"), 16
		}
		if code, err := strconv.ParseInt(digits, base, 32); err == nil {
			return string(rune(code))
		} else if !python {
			return body
		}
		constant = constant && body != "N"
		return escape
	})
	return text, constant
}

// numberJSON writes a whole number with no exponent, since esbuild spells 1000 as 1e3.
func numberJSON(token string) (text string, finite bool) {
	if whole, ok := new(big.Int).SetString(strings.TrimSuffix(token, "n"), 0); ok {
		return whole.String(), true
	}
	value, err := strconv.ParseFloat(strings.ReplaceAll(token, "_", ""), 64)
	if math.Abs(value) < 1e21 {
		return strconv.FormatFloat(value, 'f', -1, 64), err == nil
	}
	return strconv.FormatFloat(value, 'g', -1, 64), err == nil
}
