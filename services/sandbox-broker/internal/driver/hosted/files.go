package hosted

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// notFound is the exit code of a script whose path does not exist.
const notFound = 44

const (
	mustExist = `[ -e "$1" ] || exit 44` + "\n"

	// placeScript moves twice, because only a move within one file system is all or nothing.
	placeScript = `[ ! -d "$3" ] || { echo "it is a folder" >&2; exit 1; }
mkdir -p "${3%/*}/" && mv "$1" "$2" && sync "$2" && mv -f "$2" "$3"`

	// readScript writes one byte first, so that ReadFile can return before an empty file has ended.
	readScript = mustExist + `[ -f "$1" ] || { echo "it is not a regular file" >&2; exit 1; }
exec < "$1"; echo; exec cat`

	// listScript ends each entry with what no path holds. A file that goes meanwhile is no failure.
	listScript = mustExist + `cd "$1" || exit
exec 3>&1
if LC_ALL=C find . -type f -exec stat -c '%s %n//' {} + 2>&1 >&3 | grep -v 'No such file' >&2; then exit 1; fi`
	longestListing = 64 << 20

	removeScript = `rm -rf "$@" 2>/dev/null || { chmod -R u+rwx "$@" 2>/dev/null; rm -rf "$@"; } || exit`
)

// locate returns where the machine has a path of a file call.
func locate(name string) string {
	name = path.Clean("/" + name)
	if rest, ok := strings.CutPrefix(name+"/", driver.Attachments+"/"); ok {
		return path.Join(attachments, rest)
	}
	return name
}

func pathError(op, name string, err error) error {
	if exited(err, notFound) {
		err = fs.ErrNotExist
	} else if _, ran := errors.AsType[*exitError](err); !ran {
		return err
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// WriteFile takes two calls, because a script cannot tell the end of its input from a break in it.
func (s *sandbox) WriteFile(ctx context.Context, name string, content io.Reader) error {
	id, target, source := rand.Text(), locate(name), &watched{Reader: content, ended: make(chan error, 1)}
	upload, partial := scratch+"/"+id, path.Join(path.Dir(target), ".partial-"+id)
	err := s.run(ctx, call{script: `mkdir -p ` + scratch + ` && exec cat > "$1"`, args: []string{upload}, stdin: source})
	if err == nil {
		select {
		case err = <-source.ended:
		default:
			err = errors.New("the sandbox stopped reading the file before its end")
		}
	}
	if err == nil {
		err = s.run(ctx, call{script: placeScript, args: []string{upload, partial, target}})
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
		defer cancel()
		_ = s.try(ctx, call{script: `rm -f "$@"`, args: []string{upload, partial}})
	}
	return pathError("write", name, err)
}

// watched tells once how a reader ended, with nil for its proper end.
type watched struct {
	io.Reader
	ended chan error
	done  bool
}

func (w *watched) Read(buffer []byte) (int, error) {
	if w.done {
		return 0, io.EOF
	}
	n, err := w.Reader.Read(buffer)
	if w.done = err != nil; errors.Is(err, io.EOF) {
		w.ended <- nil
	} else if err != nil {
		w.ended <- err
	}
	return n, err
}

func (s *sandbox) ReadFile(ctx context.Context, name string) (io.ReadCloser, error) {
	ctx, cancel := s.during(ctx)
	reader, writer := io.Pipe()
	// A write to the pipe would otherwise wait for a reader that may never come.
	context.AfterFunc(ctx, func() { writer.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer cancel(nil)
		writer.CloseWithError(pathError("read", name, s.run(ctx, call{script: readScript, args: []string{locate(name)}, stdout: writer})))
	}()
	if _, err := io.ReadFull(reader, make([]byte, 1)); err != nil {
		return nil, err
	}
	return download{reader, cancel}, nil
}

type download struct {
	io.Reader
	cancel context.CancelCauseFunc
}

func (d download) Close() error {
	d.cancel(fs.ErrClosed)
	return nil
}

func (s *sandbox) ListFiles(ctx context.Context, dir string) ([]driver.File, error) {
	var listing strings.Builder
	if err := s.run(ctx, call{script: listScript, args: []string{locate(dir)}, stdout: &bounded{&listing, longestListing}}); err != nil {
		return nil, pathError("list", dir, err)
	}
	var files []driver.File
	for rest := listing.String(); rest != ""; {
		var entry string
		entry, rest, _ = strings.Cut(rest, "//\n")
		number, name, _ := strings.Cut(entry, " ./")
		size, err := strconv.ParseUint(number, 10, 63)
		if err != nil || "/"+name != path.Clean("/"+name) || name == "" {
			return nil, fmt.Errorf("the sandbox's listing of %q has %.200q in place of a file", dir, entry)
		}
		files = append(files, driver.File{Path: name, Size: int64(size)})
	}
	slices.SortFunc(files, func(a, b driver.File) int { return cmp.Compare(a.Path, b.Path) })
	return files, nil
}

func (s *sandbox) RemoveAll(ctx context.Context, name string) error {
	return pathError("remove", name, s.run(ctx, call{script: removeScript, args: []string{locate(name)}}))
}
