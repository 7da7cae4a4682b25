package files

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/runmesh/runmesh/services/internal/filestore"
)

const (
	// longestName is what file systems allow, in bytes.
	longestName = 255
	// longestExtension leaves room in any name for a number before it.
	longestExtension = 32
	// sniffLength is how much of a file http.DetectContentType looks at.
	sniffLength = 512
)

// CheckName returns an InvalidError unless name can only ever be one element of a path.
func CheckName(name string) error {
	switch {
	case name == "":
		return InvalidError{fmt.Errorf("the file has no name; give it one, such as %q", "sales.csv")}
	case len(name) > longestName:
		return InvalidError{fmt.Errorf("the file name %.40q… is over the limit of %d bytes", name, longestName)}
	case name == "." || name == ".." || !utf8.ValidString(name) || strings.ContainsFunc(name, unfit):
		return InvalidError{fmt.Errorf("%q cannot be a file's name; leave out folders, slashes and control characters", name)}
	}
	return nil
}

// NamesFor turns distinct relative paths into distinct names that pass CheckName. A path that is
// such a name already keeps it.
func NamesFor(paths []string) []string {
	taken := map[string]bool{}
	for _, relative := range paths {
		taken[relative] = true
	}
	names := make([]string, len(paths))
	for i, relative := range paths {
		name := flatten(relative)
		for n := 2; name != relative && taken[name]; n++ {
			name = flatten(numbered(relative, n))
		}
		names[i], taken[name] = name, true
	}
	return names
}

// numbered keeps the extension last, where it tells the media type.
func numbered(relative string, n int) string {
	extension := path.Ext(relative)
	if len(extension) > longestExtension {
		extension = ""
	}
	return fmt.Sprintf("%s-%d%s", strings.TrimSuffix(relative, extension), n, extension)
}

func flatten(relative string) string {
	name := strings.Map(func(r rune) rune {
		if unfit(r) {
			return '_'
		}
		return r
	}, relative)
	// The end is kept, because it has the extension.
	return strings.ToValidUTF8(name[max(len(name)-longestName, 0):], "")
}

func unfit(r rune) bool {
	return r == '/' || r == '\\' || unicode.IsControl(r)
}

func checkMimeType(mimeType string) error {
	if mimeType == "" {
		return nil
	}
	if kind, _, err := mime.ParseMediaType(mimeType); err != nil || !strings.Contains(kind, "/") || strings.ContainsFunc(mimeType, unicode.IsControl) {
		return InvalidError{fmt.Errorf("%q is not a media type; write it like text/csv, or leave it out", mimeType)}
	}
	return nil
}

// textTypes are those that Go cannot sniff, and that a host's own list lacks or gives to other files.
var textTypes = map[string]string{
	".md": "text/markdown", ".tsv": "text/tab-separated-values", ".yaml": "application/yaml", ".yml": "application/yaml",
	".jsonl": "application/jsonl", ".toml": "application/toml", ".py": "text/x-python", ".log": "text/plain", ".ts": "text/plain",
}

// inferMimeType names no character set, since it has not seen enough to know one. The name counts
// for more than the first bytes, which cannot tell a spreadsheet from an archive, unless those are
// the signature of something that a model can be shown.
func inferMimeType(name string, start []byte) string {
	extension := strings.ToLower(path.Ext(name))
	mimeType, _, _ := strings.Cut(cmp.Or(filestore.ShownType(start), textTypes[extension], mime.TypeByExtension(extension), http.DetectContentType(start)), ";")
	return mimeType
}
