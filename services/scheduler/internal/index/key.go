package index

import (
	"strconv"
	"strings"
)

// Key is a place in a listing. The zero Key is its start and, as a page's next, its end.
type Key struct {
	major, minor int64
}

func (k *Key) fields() []any {
	return []any{&k.major, &k.minor}
}

// ParseKey reads what String wrote.
func ParseKey(token string) (key Key, ok bool) {
	if token == "" {
		return Key{}, true
	}
	first, second, _ := strings.Cut(token, "-")
	major, majorErr := strconv.ParseInt(first, 10, 64)
	minor, minorErr := strconv.ParseInt(second, 10, 64)
	return Key{major, minor}, majorErr == nil && minorErr == nil && minor > 0
}

// String returns a page token, which is empty for the zero Key.
func (k Key) String() string {
	if k == (Key{}) {
		return ""
	}
	return strconv.FormatInt(k.major, 10) + "-" + strconv.FormatInt(k.minor, 10)
}
