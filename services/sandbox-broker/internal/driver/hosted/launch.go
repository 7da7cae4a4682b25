package hosted

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/internal/shell"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// superviseScript runs launchScript with each output going through a pipe and a relay. A background
// process may keep those pipes open, so a trailer in each says where the command's own output ends.
// Once the relays are over or killed, what else comes is dropped, so that no writer blocks or dies.
//
// Its arguments are launchScript, the mark, and then those of launchScript.
const superviseScript = `launch=$1 mark=$2; shift 2
mkdir -p ` + scratch + ` && mkfifo "$1.1" "$1.2" || exit
cat < "$1.1" & out=$!
cat < "$1.2" >&2 & err=$!
exec 3> "$1.1" 4> "$1.2" 5< "$1.1" 6< "$1.2" >/dev/null 2>&1
(` + markVariable + `=$mark; export ` + markVariable + `; exec setsid sh -c "$launch" sh "$@" >&3 2>&4 3>&- 4>&- 5<&- 6<&-)
code=$?
rm -f "$1.1" "$1.2" "$1.script"
printf '\001%s%s\n' "$2" $code >&3
printf '\001%s%s\n' "$2" "$out $err" >&4
exec 3>&- 4>&- </dev/null
wait
cat <&5 6<&- &
cat <&6 5<&- &`

// launchScript reads a command's script and then a function that starts it, and leaves the rest of
// the input to the command. Input that is cut short defines no function, and so starts nothing.
//
// Its arguments are the output folder, the trailer's token, and the two sizes.
const launchScript = setLimit + `
[ ! -e "$1.killed" ] || exit
token=$2
refuse() { printf '\001%s%s\n' "$token" "$1"; exit; }
take() { [ "$1" = 0 ] || dd bs="$1" count=1 iflag=fullblock 2>/dev/null; }
enter() {
	[ -e "$1" ] || refuse missing
	[ -d "$1" ] || refuse file
	cd "$1" 2>/dev/null || refuse locked
}
locate() {
	for program; do [ -f "$program" ] && [ -x "$program" ] && return; done
	refuse interpreter
}
mkdir "$1" && take "$3" > "$1.script" && eval "$(take "$4")" || refuse script
start`

// cancelScript leaves a note first, for a command that has not yet begun.
const cancelScript = `true > "$2.killed"` + "\n" + killScript + "\n" + `rm -rf "$2" 2>/dev/null; exit 0`

// largestEnv is what Linux allows with the usual stack, less some room for the image's own.
const largestEnv = 2<<20 - 64<<10

var (
	shellName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// shellsOwn are the variables that some sh will not take or pass on as they are.
	shellsOwn = regexp.MustCompile(`^(_|BASH\w*|E?UID|PPID|GROUPS|SHELLOPTS|SHLVL|OPTIND|LINENO|S?RANDOM|SECONDS|EPOCH\w+|FUNCNAME|HISTCMD|DIRSTACK|PIPESTATUS)$`)
)

// startFunction returns the shell function that becomes the command. It holds the variables, and
// so goes by standard input and never into a file.
func startFunction(command driver.Command, places driver.Places) (string, error) {
	env := command.Variables(places)
	delete(env, markVariable)
	var exported, others []string
	size := 0
	for _, name := range slices.Sorted(maps.Keys(env)) {
		// Each has an =, a NUL and a pointer.
		size += len(name) + len(env[name]) + 10
		if shellName.MatchString(name) && !shellsOwn.MatchString(name) {
			exported = append(exported, name+"="+env[name])
		} else {
			others = append(others, name+"="+env[name])
		}
	}
	if size > largestEnv {
		return "", driver.ErrTooMuchEnv
	}
	prefix := ""
	if len(others) > 0 {
		prefix = `"$(command -v env)" -- ` + shell.Line(others...)
	}
	return fmt.Sprintf("start() {\nenter %s\nlocate %s\nset -- %s \"$program\" %s %s\nexport %s\nexec \"$@\"\n}",
		shell.Line(locate(command.WorkDir())), shell.Line(candidates(command.Interpreter[0], env["PATH"])...),
		prefix, shell.Line(command.Interpreter[1:]...), shell.Line(places.Output+".script"), shell.Line(exported...)), nil
}

// candidates are the paths at which a shell would look for a program.
func candidates(name, search string) []string {
	paths := []string{name}
	if !strings.Contains(name, "/") {
		paths = strings.Split(search, ":")
		for i, folder := range paths {
			paths[i] = cmp.Or(folder, ".") + "/" + name
		}
	}
	for i, path := range paths {
		if !strings.HasPrefix(path, "/") {
			paths[i] = "./" + path
		}
	}
	return paths
}
