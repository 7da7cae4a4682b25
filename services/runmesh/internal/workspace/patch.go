package workspace

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

const contextLines = 3

// Patch returns the changes as `git diff --binary --full-index --no-renames` writes them.
func Patch(changes []Change) string {
	var patch strings.Builder
	for _, c := range changes {
		if c.Before.Mode != 0 && c.After.Mode != 0 && c.Before.Mode.isFile() != c.After.Mode.isFile() {
			// To git, a file that becomes a link is deleted and made again.
			patch.WriteString(section(Change{Path: c.Path, Before: c.Before}))
			c.Before = Version{}
		}
		patch.WriteString(section(c))
	}
	return patch.String()
}

func section(c Change) string {
	text := describe(c).String()
	// Git cannot tell the two names apart if a folder's ends in a space, unless they are quoted.
	if rest, bare := strings.CutPrefix(text, "diff --git a/"+c.Path+" b/"+c.Path); bare && strings.Contains(c.Path, " /") {
		return `diff --git "a/` + c.Path + `" "b/` + c.Path + `"` + rest
	}
	return text
}

func describe(c Change) *gitdiff.File {
	file := &gitdiff.File{IsNew: c.Before.Mode == 0, IsDelete: c.After.Mode == 0, OldMode: os.FileMode(c.Before.Mode)}
	if !file.IsNew {
		file.OldName = c.Path
	}
	if !file.IsDelete {
		file.NewName = c.Path
	}
	if c.After.Mode != c.Before.Mode {
		file.NewMode = os.FileMode(c.After.Mode)
	}
	from, to := blobID(c.Before), blobID(c.After)
	if from == to {
		return file
	}
	file.OldOIDPrefix, file.NewOIDPrefix = from, to
	if file.IsBinary = c.Before.Binary() || c.After.Binary(); file.IsBinary {
		file.BinaryFragment, file.ReverseBinaryFragment = literal(c.After.Content), literal(c.Before.Content)
	} else {
		file.TextFragments = hunks(linesOf(c.Before.Content), linesOf(c.After.Content))
	}
	return file
}

// blobID is git's name for some content, without which it takes no binary patch.
func blobID(v Version) string {
	if v.Mode == 0 {
		return strings.Repeat("0", 2*sha1.Size)
	}
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(v.Content), v.Content)))
}

func literal(content string) *gitdiff.BinaryFragment {
	var packed bytes.Buffer
	packer := zlib.NewWriter(&packed)
	// A buffer takes every write.
	_, _ = io.WriteString(packer, content)
	_ = packer.Close()
	return &gitdiff.BinaryFragment{Method: gitdiff.BinaryPatchLiteral, Size: int64(len(content)), RawData: packed.Bytes()}
}

func hunks(before, after []string) (all []*gitdiff.TextFragment) {
	for edits := diffLines(before, after); len(edits) > 0; {
		near := 1
		for near < len(edits) && edits[near].Start-edits[near-1].End <= 2*contextLines {
			near++
		}
		all, edits = append(all, hunk(before, after, edits[:near])), edits[near:]
	}
	return all
}

func hunk(before, after []string, edits []lcs.Diff) *gitdiff.TextFragment {
	h := &gitdiff.TextFragment{}
	add := func(op gitdiff.LineOp, lines []string) {
		for _, line := range lines {
			h.Lines = append(h.Lines, gitdiff.Line{Op: op, Line: line})
		}
		if op != gitdiff.OpAdd {
			h.OldLines += int64(len(lines))
		}
		if op != gitdiff.OpDelete {
			h.NewLines += int64(len(lines))
		}
	}
	leading := min(edits[0].Start, contextLines)
	done := edits[0].Start - leading
	for _, edit := range edits {
		add(gitdiff.OpContext, before[done:edit.Start])
		add(gitdiff.OpDelete, before[edit.Start:edit.End])
		add(gitdiff.OpAdd, after[edit.ReplStart:edit.ReplEnd])
		done = edit.End
	}
	add(gitdiff.OpContext, before[done:min(done+contextLines, len(before))])
	// Lines count from 1, and a side that has none gives the one before.
	h.OldPosition = int64(edits[0].Start-leading) + min(h.OldLines, 1)
	h.NewPosition = int64(edits[0].ReplStart-leading) + min(h.NewLines, 1)
	return h
}
