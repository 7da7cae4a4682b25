package filetool

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"strconv"
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

const (
	mostEntries = 10_000
	longestName = 255
)

const (
	// listScript prints a letter for each entry's kind, its name and a NUL, and then sizes and names,
	// each ended by a slash, which no name has. The second stat is BSD's.
	listScript = locate + mustExist + `
[ -d "$p" ] || refuse "it is not a folder"
cd "$p"
set -- * .[!.]* ..?*
[ $# -le $((COUNT + 2)) ] || refuse "it has over $COUNT entries; look at them with a command"
for name; do
	if [ -L "$name" ]; then kind=l; elif [ -d "$name" ]; then kind=d; elif [ -f "$name" ]; then kind=f; elif [ -e "$name" ]; then kind=o; else kind=-; fi
	printf '%s%s\0' "$kind" "$name"
done
if stat -c %s . >/dev/null 2>&1; then stat -c '%s %n/' -- "$@"; else stat -f '%z %N/' -- "$@"; fi 2>/dev/null || :`
	// removeScript only empties the workspace, since commands start there.
	removeScript = find + `
[ -e "$p" ] || [ -L "$p" ] || refuse "there is no such file or folder" 44
[ ! -L "$p" ] && [ "$p" -ef "$work" ] || exec rm -rf -- "$p"
cd "$work"
for name in * .[!.]* ..?*; do rm -rf -- "$name"; done`
)

var kinds = map[byte]sandboxv1.EntryKind{
	'f': sandboxv1.EntryKind_ENTRY_KIND_FILE, 'd': sandboxv1.EntryKind_ENTRY_KIND_FOLDER,
	'l': sandboxv1.EntryKind_ENTRY_KIND_LINK, 'o': sandboxv1.EntryKind_ENTRY_KIND_UNSPECIFIED,
}

// Read copies a file's content.
func Read(ctx context.Context, session *command.Session, path string, to io.Writer) error {
	f, err := fileAt(session, path)
	if err != nil {
		return err
	}
	return f.copyTo(ctx, to)
}

// Write gives a file all of the content, or leaves it as it was. A file in the output folder comes
// back as an attachment.
func Write(ctx context.Context, session *command.Session, path string, content io.Reader) ([]*corev1.File, error) {
	f, err := fileAt(session, path)
	if err != nil {
		return nil, err
	}
	return f.write(ctx, content)
}

// Put is Write for a caller who takes no attachments, and who would lose a file in the output folder.
func Put(ctx context.Context, session *command.Session, path string, content io.Reader) error {
	f, err := fileAt(session, path)
	if err != nil {
		return err
	}
	if f.inOutputFolder() {
		return mistakef("cannot write %.200q: each command has an empty %s of its own; write to %s", path, outputFolder, driver.Workspace)
	}
	_, err = f.write(ctx, content)
	return err
}

// Remove deletes a file, or a folder with all below it. The workspace is only emptied.
func Remove(ctx context.Context, session *command.Session, path string) error {
	f, err := fileAt(session, path)
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	exit, err := session.Run(ctx, f.command(removeScript, io.Discard, &capped{&stderr, longestPath * 2}))
	return cmp.Or(err, f.refusal("delete", int(exit.GetCode()), &stderr))
}

// List returns a folder's entries by name.
func List(ctx context.Context, session *command.Session, path string) ([]*sandboxv1.FolderEntry, error) {
	f, err := fileAt(session, path)
	if err != nil {
		return nil, err
	}
	var output bytes.Buffer
	if err := f.look(ctx, listScript, &capped{&output, 3 * mostEntries * longestName}, 0, mostEntries); err != nil {
		return nil, err
	}
	parts := strings.Split(output.String(), "\x00")
	sizes := map[string]int64{}
	for line := range strings.SplitSeq(parts[len(parts)-1], "/\n") {
		size, name, _ := strings.Cut(line, " ")
		sizes[name], _ = strconv.ParseInt(size, 10, 64)
	}
	var entries []*sandboxv1.FolderEntry
	for _, part := range parts[:len(parts)-1] {
		if kind, exists := kinds[cmp.Or(part, "-")[0]]; exists {
			entry := &sandboxv1.FolderEntry{Name: strings.ToValidUTF8(part[1:], "\ufffd"), Kind: kind}
			if entries = append(entries, entry); kind == sandboxv1.EntryKind_ENTRY_KIND_FILE {
				entry.Size = sizes[part[1:]]
			}
		}
	}
	slices.SortFunc(entries, func(a, b *sandboxv1.FolderEntry) int { return strings.Compare(a.GetName(), b.GetName()) })
	return entries, nil
}
