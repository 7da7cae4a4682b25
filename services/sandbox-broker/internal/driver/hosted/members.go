package hosted

import (
	"context"
	"fmt"
	"math/rand/v2"
)

// A command's processes are known by its mark, a number that they inherit twice: as a variable, and
// as the limit on file locks, which Linux shows and does not enforce. The limit outlasts env -i,
// setsid and a change of user. The variable is for a kernel that shows no limits.
const (
	markVariable = "RUNMESH_COMMAND"
	markPrefix   = "7340"
	// setLimit tries the letters of bash and of dash.
	setLimit = `{ ulimit -x "$` + markVariable + `" || ulimit -w "$` + markVariable + `"; } 2>/dev/null`

	// findMembers defines a function that prints the ids of the processes whose mark starts with $1.
	findMembers = `members() {
	for file in $(grep -lsE "` + markVariable + `=$1|^Max file locks +$1" /proc/[0-9]*/environ /proc/[0-9]*/limits); do
		file=${file#/proc/}; echo "${file%/*}"
	done
}
`

	// killScript goes on until it finds none that is new, since a process may fork as it is found.
	killScript = findMembers + `killed=' ' more=1
while [ -n "$more" ]; do
	more=
	for pid in $(members "$1"); do
		case $killed in *" $pid "*) ;; *) kill -s KILL "$pid" 2>/dev/null; killed="$killed$pid " more=1 ;; esac
	done
done`

	// busyScript passes over zombies, which an image's PID 1 may never reap.
	busyScript = findMembers + `for pid in $(members ` + markPrefix + `); do
	grep -qs '^State:.[^ZX]' "/proc/$pid/status" && exit 45
done
exit 0`
	busy = 45
)

func newMark() string {
	return fmt.Sprintf("%s%014d", markPrefix, rand.Int64N(1e14))
}

func (s *sandbox) Busy(ctx context.Context) (bool, error) {
	err := s.run(ctx, call{script: busyScript})
	if exited(err, busy) {
		return true, nil
	}
	return false, err
}

// kill runs a script that kills a command's processes. If that fails, it stops the whole machine.
func (s *sandbox) kill(script, mark string) error {
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	err := s.try(ctx, call{script: script, args: []string{mark, scratch + "/" + mark}})
	if err != nil {
		err = s.lose(err)
		s.Stop()
	}
	return err
}
