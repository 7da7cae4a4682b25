package native

import (
	"context"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native/guest"
)

const (
	// glance is how often the host's free space is looked at while processes run.
	glance = 10 * time.Millisecond
	// Files are also measured when the free space gives no cause, since others' deletions can hide a
	// sandbox's writes: after leastRest, or restFactor times what the last measuring took.
	leastRest, restFactor = time.Second, 20
	// elbowRoom is what a command may add to a sandbox that is over its limit. Deleting takes room too.
	elbowRoom = 256 << 10
	// brokerFolder has the broker's own files, which a full sandbox needs in order to run any command.
	brokerFolder = "/run/runmesh"
)

// diskLimit holds a sandbox to its limit by watching it, because no quota of the kernel's is open to
// an ordinary user or works on every file system. A nil one limits nothing.
type diskLimit struct {
	guest *guest.Client
	dir   string
	life  context.Context
	limit int64

	mu   sync.Mutex
	used int64
	// stale is set when a file call has changed the files since a command last began.
	stale bool
	// ceiling is the size past which all processes are killed. It is the limit, unless the sandbox was
	// over that when a command began.
	ceiling int64
	// kills counts the times that it was passed.
	kills    int
	commands int
	watched  bool
}

// bound runs a command. One that fills the disk fails whatever its code, as its files may be cut short.
func (l *diskLimit) bound(run func() (int, error)) (int, error) {
	if l == nil {
		return run()
	}
	before := l.begin()
	code, err := run()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.commands--
	l.enforce()
	if err == nil && (l.kills > before || code == 128+int(unix.SIGXFSZ)) {
		err = l.exhausted()
	}
	return code, err
}

func (l *diskLimit) begin() (kills int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ceiling == 0 || l.stale || l.used > l.limit-elbowRoom {
		l.used, _ = l.guest.Measure(l.life)
		l.ceiling, l.stale = l.limit, false
		if l.used > l.limit {
			l.ceiling = l.used + elbowRoom
		}
	}
	if l.commands++; !l.watched {
		l.watched = true
		go l.watch(l.ceiling - l.used)
	}
	return l.kills
}

// enforce measures, and kills if it must. What cannot be measured is taken to be too much.
func (l *diskLimit) enforce() {
	used, err := l.guest.Measure(l.life)
	if l.life.Err() != nil {
		return
	}
	if err != nil || used > l.ceiling {
		l.kills++
		_ = l.guest.KillAll(l.life)
		used, _ = l.guest.Measure(l.life)
		l.ceiling = used + elbowRoom
	}
	l.used, l.ceiling = used, min(l.ceiling, used+elbowRoom)
	if used <= l.limit {
		l.ceiling = l.limit
	}
}

// watch lasts while the sandbox has processes. Measuring takes time with many files, so it waits
// until the host's disk has lost as much room as the sandbox had left.
func (l *diskLimit) watch(room int64) {
	ticks := time.NewTicker(glance)
	defer ticks.Stop()
	free, due := l.hostFree(), time.Now().Add(leastRest)
	for range ticks.C {
		was := free
		free = l.hostFree()
		if room -= max(was-free, 0); room >= 0 && time.Now().Before(due) && l.life.Err() == nil {
			continue
		}
		began := time.Now()
		var more bool
		if room, more = l.check(); !more {
			return
		}
		due = time.Now().Add(max(leastRest, restFactor*time.Since(began)))
	}
}

func (l *diskLimit) check() (room int64, more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	busy, _ := l.guest.Busy(l.life)
	l.enforce()
	l.watched = l.life.Err() == nil && (busy || l.commands > 0)
	return l.ceiling - l.used, l.watched
}

func (l *diskLimit) hostFree() int64 {
	var disk unix.Statfs_t
	_ = unix.Statfs(l.dir, &disk)
	return int64(disk.Bfree) * disk.Bsize
}

// admit returns content that fails where it would take the sandbox past its limit.
func (l *diskLimit) admit(ctx context.Context, name string, content io.Reader) (io.Reader, error) {
	if name = path.Clean(name); l == nil || strings.HasPrefix(name, driver.Attachments+"/") || path.Dir(name) == brokerFolder {
		return content, nil
	}
	used, err := l.guest.Measure(ctx)
	if err != nil {
		return nil, err
	}
	return &boundedReader{content, l.limit - used, l.exhausted()}, nil
}

// written follows a file call, so that the next command is not blamed for what that added.
func (l *diskLimit) written() {
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.stale = true
	}
}

type boundedReader struct {
	from io.Reader
	room int64
	full error
}

func (r *boundedReader) Read(buffer []byte) (int, error) {
	n, err := r.from.Read(buffer)
	if r.room -= int64(n); r.room < 0 {
		return 0, r.full
	}
	return n, err
}

func (l *diskLimit) exhausted() error {
	return driver.ExhaustedError(fmt.Sprintf("the sandbox ran out of disk (sandbox.disk is %s); delete files, or raise the limit", units.Size(l.limit)))
}
