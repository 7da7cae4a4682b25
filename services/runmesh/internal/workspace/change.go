package workspace

import (
	"io/fs"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Mode is the kind of a file, as git writes it. It is 0 where there is none.
type Mode uint32

// The modes that a patch can hold.
const (
	Plain      Mode = 0o100644
	Executable Mode = 0o100755
	Link       Mode = 0o120000
)

// fileMode returns that of a regular file.
func fileMode(permissions fs.FileMode) Mode {
	if permissions&0o100 != 0 {
		return Executable
	}
	return Plain
}

func (m Mode) isFile() bool { return m == Plain || m == Executable }

func (m Mode) perm() fs.FileMode { return fs.FileMode(m).Perm() }

// Version is what is at a path at some time. The zero Version is nothing.
type Version struct {
	Mode Mode
	// Content is a file's bytes, or where a link leads.
	Content string
}

// Binary reports whether the content cannot be taken for lines.
func (v Version) Binary() bool {
	return strings.Contains(v.Content, "\x00")
}

// Change is what a run did at one path.
type Change struct {
	Path          string
	Before, After Version
}

// Quote returns a path as it can be shown on one line, with nothing in it unseen.
func Quote(path string) string {
	if utf8.ValidString(path) && !strings.ContainsFunc(path, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return path
	}
	return strconv.Quote(path)
}
