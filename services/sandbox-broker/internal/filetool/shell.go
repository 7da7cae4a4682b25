package filetool

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Files are reached by short scripts, and not by the driver's file calls, which can do more than a
// command can. So a path means here just what it means to a command, with every driver.

const (
	outputFolder   = "/mnt/output"
	longestPath    = 4095
	discardTimeout = 5 * time.Second
	// missingCode is what the scripts exit with when there is nothing at the path.
	missingCode = 44
)

// find sets $p, since some drivers have the sandbox's folders in other places. It does not depend on
// a workflow's PATH, or on the workspace, which it makes again if a command has deleted it.
const find = `
PATH=/usr/bin:/bin:$PATH
refuse() { echo "$1" >&2; exit "${2:-1}"; }
case $RUNMESH_FILES in
*/mnt/files) work=${RUNMESH_FILES%/mnt/files}/workspace ;;
*) work=/workspace ;;
esac
[ -e "$work" ] || mkdir "$work" 2>/dev/null || :
case $FILE in
/workspace | /workspace/*) p=$work${FILE#/workspace} ;;
/mnt/files | /mnt/files/*) p=$RUNMESH_FILES${FILE#/mnt/files} ;;
/mnt/output | /mnt/output/*) p=$RUNMESH_OUTPUT${FILE#/mnt/output} ;;
/*) p=$FILE ;;
*) p=$work/$FILE ;;
esac
`

const locate = find + `
[ ! -p "$p" ] || refuse "it is a named pipe (FIFO), not a file"
[ ! -S "$p" ] || refuse "it is a socket, not a file"
if [ -c "$p" ] || [ -b "$p" ]; then refuse "it is a device, not a file"; fi
`

const mustExist = `
if [ ! -e "$p" ]; then
	[ ! -L "$p" ] || refuse "it is a link that leads nowhere"
	case $FILE in /mnt/output/*) refuse "each call has an empty /mnt/output of its own; keep a copy in the working folder to use it again" ;; esac
	refuse "there is no such file or folder" 44
fi
[ -r "$p" ] || refuse "permission denied"
`

const (
	statScript = locate + mustExist + `if [ -d "$p" ]; then echo folder $(ls -Apq "$p/" | wc -c); else echo file $(wc -c <"$p"); fi`
	partScript = locate + mustExist + `
if [ -d "$p" ]; then ls -Apq "$p/" | tail -c "+$FROM"; else tail -c "+$FROM" <"$p"; fi | head -c "$COUNT"`
	copyScript = locate + mustExist + `[ ! -d "$p" ] || refuse "it is a folder"; exec cat <"$p"`
	// writeScript replaces what a link leads to, in one step, with a copy that has the same mode.
	writeScript = locate + `
[ ! -d "$p" ] || refuse "it is a folder"
case $p in
*/) refuse "a file's path cannot end in a slash" ;;
"$RUNMESH_FILES"/*) refuse "attachments are read-only; write to the working folder" ;;
esac
if [ -L "$p" ]; then p=$(readlink -f "$p") || refuse "it is a link that leads nowhere"; fi
mkdir -p "${p%/*}/"
partial=${p%/*}/$PARTIAL
trap 'rm -f "$partial"' EXIT
if [ -e "$p" ]; then
	[ -w "$p" ] || refuse "it is read-only"
	cp -p "$p" "$partial"
fi
cat >"$partial"
mv -f "$partial" "$p"`
	discardScript = locate + `if [ -L "$p" ]; then p=$(readlink -f "$p"); fi; rm -f "${p%/*}/$PARTIAL"`
)

// mistake is what the caller of a file tool can mend.
type mistake struct {
	error
	code codes.Code
}

func mistakef(format string, args ...any) mistake {
	return mistake{fmt.Errorf(format, args...), codes.InvalidArgument}
}

// GRPCStatus is what a caller who is no run is told.
func (m mistake) GRPCStatus() *status.Status {
	return status.New(m.code, m.Error())
}

// file is a path in a sandbox.
type file struct {
	session *command.Session
	path    string
}

func fileAt(session *command.Session, name string) (file, error) {
	if name == "" || len(name) > longestPath || strings.Contains(name, "\x00") {
		return file{}, mistakef("%.80q is not a path, which has 1 to %d bytes and no NUL character", name, longestPath)
	}
	for variable, folder := range map[string]string{"RUNMESH_FILES": driver.Attachments, "RUNMESH_OUTPUT": outputFolder} {
		if first, _, _ := strings.Cut(name, "/"); first == "$"+variable || first == "${"+variable+"}" {
			name = folder + name[len(first):]
		}
	}
	return file{session, name}, nil
}

func (f file) name() string {
	return path.Base(f.path)
}

func (f file) inOutputFolder() bool {
	absolute := path.Clean(f.path)
	if !path.IsAbs(absolute) {
		absolute = path.Join(driver.Workspace, absolute)
	}
	return strings.HasPrefix(absolute+"/", outputFolder+"/")
}

func (f file) command(script string, stdout, stderr io.Writer) driver.Command {
	return driver.Command{Interpreter: []string{"/bin/sh", "-e"}, Script: script, Dir: "/", Env: map[string]string{"FILE": f.path}, Stdout: stdout, Stderr: stderr}
}

// refusal words a script's failure. Of a program's complaint it keeps the cause, which comes last.
func (f file) refusal(verb string, code int, stderr *bytes.Buffer) error {
	if code == 0 {
		return nil
	}
	line, _, _ := strings.Cut(stderr.String(), "\n")
	cause := strings.TrimSpace(line[strings.LastIndex(line, ": ")+1:])
	refusal := mistakef("cannot %s %.200q: %.200s", verb, f.path, cmp.Or(strings.ToValidUTF8(cause, ""), fmt.Sprint("exit code ", code)))
	if code == missingCode {
		refusal.code = codes.NotFound
	}
	return refusal
}

func (f file) look(ctx context.Context, script string, stdout io.Writer, offset, count int64) error {
	var stderr bytes.Buffer
	c := f.command(script, stdout, &capped{&stderr, longestPath * 2})
	c.Env["FROM"], c.Env["COUNT"] = strconv.FormatInt(offset+1, 10), strconv.FormatInt(count, 10)
	code, err := f.session.Look(ctx, c)
	return cmp.Or(err, f.refusal("read", code, &stderr))
}

// stat returns the size of a file, or of a folder's listing.
func (f file) stat(ctx context.Context) (size int64, folder bool, err error) {
	var stdout bytes.Buffer
	if err := f.look(ctx, statScript, &capped{&stdout, 64}, 0, 0); err != nil {
		return 0, false, err
	}
	var kind string
	if _, err := fmt.Sscan(stdout.String(), &kind, &size); err != nil {
		return 0, false, mistakef("cannot read %.200q: its size is unknown", f.path)
	}
	return size, kind == "folder", nil
}

// part returns some bytes of a file, or of a folder's listing.
func (f file) part(ctx context.Context, offset, count int64) ([]byte, error) {
	var stdout bytes.Buffer
	err := f.look(ctx, partScript, &capped{&stdout, count}, offset, max(count, 1))
	return stdout.Bytes(), err
}

func (f file) copyTo(ctx context.Context, to io.Writer) error {
	return f.look(ctx, copyScript, to, 0, 0)
}

// write gives a file all of the content, or leaves it as it was. It returns the file as an
// attachment if it is in the output folder.
func (f file) write(ctx context.Context, content io.Reader) ([]*corev1.File, error) {
	var stderr bytes.Buffer
	c := f.command(writeScript, io.Discard, &capped{&stderr, longestPath * 2})
	c.Env["PARTIAL"] = ".partial-" + rand.Text()
	exit, err := runOn(ctx, f.session, c, content)
	if err != nil {
		// A script that is killed runs no trap.
		c.Script, c.Stderr, c.Timeout = discardScript, io.Discard, discardTimeout
		_, _ = f.session.Look(context.WithoutCancel(ctx), c)
		return nil, err
	}
	return exit.GetAttachments(), f.refusal("write", int(exit.GetCode()), &stderr)
}
