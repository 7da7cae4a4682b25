package compare

import (
	"context"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
)

// largestText is the most bytes that a side of a patch has.
const largestText = 1 << 20

type patcher struct {
	before, after View
	// read counts the bytes of content so far.
	read int64
}

// patch returns a unified diff, or nothing unless each side is text or absent.
func (p *patcher) patch(ctx context.Context, name string) (string, error) {
	from, to := p.before.files[name], p.after.files[name]
	if !mayBeText(from) || !mayBeText(to) || (from != nil && to != nil && from.SameContent(to)) {
		return "", nil
	}
	var texts [2]string
	for i, side := range []View{p.before, p.after} {
		e := side.files[name]
		if e == nil {
			continue
		}
		var content strings.Builder
		if err := side.reader.Copy(ctx, &content, e); err != nil {
			return "", err
		}
		p.read += e.Size
		if texts[i] = content.String(); !utf8.ValidString(texts[i]) || strings.Contains(texts[i], "\x00") {
			return "", nil
		}
	}
	// Lines searches to a fixed depth and replaces the rest whole, so its time is linear in the size.
	edits := udiff.Lines(texts[0], texts[1])
	return udiff.ToUnified(label("a", name, from), label("b", name, to), texts[0], edits, udiff.DefaultContextLines)
}

func mayBeText(e *checkpoint.Entry) bool {
	return e == nil || (e.Kind == checkpoint.File && e.Size <= largestText)
}

// label quotes a name that could pass for more lines of the patch.
func label(side, name string, e *checkpoint.Entry) string {
	switch {
	case e == nil:
		return "/dev/null"
	case strings.ContainsFunc(name, unicode.IsControl):
		return strconv.Quote(side + name)
	}
	return side + asText(name)
}
