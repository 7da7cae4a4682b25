// Package cgroup limits the memory, processes and CPU of sandboxes, with cgroups v1 or v2 beneath
// the broker's own.
package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Host is the cgroups as one process finds them.
type Host struct {
	proc string
	pid  int
	// The kernel fills a cgroup's folder as it is made, and empties it as it is removed.
	mkdir func(string, os.FileMode) error
	rmdir func(string) error

	mu sync.Mutex
	// vacated is the v2 cgroup that the process has left for a leaf, and that is still its own.
	vacated string
}

// Self is this process's Host. There is one because a process is in one place.
var Self = &Host{proc: "/proc", pid: os.Getpid(), mkdir: os.Mkdir, rmdir: syscall.Rmdir}

// home is the broker's own cgroup in one hierarchy.
type home struct {
	dir string
	v2  bool
}

// find returns the broker's cgroup in the hierarchy that has a controller. A host can mix versions.
func (h *Host) find(controller string) (home, error) {
	paths := map[string]string{}
	for line := range strings.Lines(read(h.proc, "self/cgroup")) {
		if parts := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(parts) == 3 {
			for name := range strings.SplitSeq(parts[1], ",") {
				paths[name] = parts[2]
			}
		}
	}
	path, v1 := paths[controller]
	if !v1 {
		if h.vacated != "" {
			return home{h.vacated, true}, nil
		}
		path = paths[""]
	}
	// A path with .. is outside our cgroup namespace, where no mount of ours reaches.
	if filepath.IsLocal("." + path) {
		for line := range strings.Lines(read(h.proc, "self/mountinfo")) {
			before, after, _ := strings.Cut(line, " - ")
			mount, system := strings.Fields(before), strings.Fields(after)
			if len(mount) < 5 || len(system) < 3 {
				continue
			}
			matches := system[0] == "cgroup2"
			if v1 {
				matches = system[0] == "cgroup" && slices.Contains(strings.Split(system[2], ","), controller)
			}
			if below, err := filepath.Rel(unescape(mount[3]), path); matches && err == nil && filepath.IsLocal(below) {
				return home{filepath.Join(unescape(mount[4]), below), !v1}, nil
			}
		}
	}
	return home{}, fmt.Errorf("the broker has no mounted cgroup with the %s controller", controller)
}

// unescape undoes what mountinfo does to a path.
var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace

// prepare returns the broker's cgroup, ready to have children with a controller.
func (h *Host) prepare(controller string) (home, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	own, err := h.find(controller)
	if err != nil || !own.v2 || lists(own.dir, "cgroup.subtree_control", controller) {
		return own, err
	}
	if !lists(own.dir, "cgroup.controllers", controller) {
		return own, fmt.Errorf("the broker's cgroup, %s, was not given the %s controller", own.dir, controller)
	}
	// Only the root, which has no type, can both hold processes and hand controllers down.
	if exists(own.dir, "cgroup.type") {
		if err := h.vacate(own.dir); err != nil {
			return own, err
		}
	}
	return own, whileBusy(time.Now().Add(longestDeath), func() error { return write(own.dir, "cgroup.subtree_control", "+"+controller) })
}

// vacate moves the broker and what it started to a leaf, if nothing else is in its cgroup.
func (h *Host) vacate(dir string) error {
	leaf := filepath.Join(dir, "runmesh-broker")
	// A process can fork while the others are moved.
	for moved := map[string]bool{}; ; {
		pids := slices.DeleteFunc(strings.Fields(read(dir, "cgroup.procs")), func(pid string) bool { return moved[pid] })
		if len(pids) == 0 {
			return nil
		}
		if i := slices.IndexFunc(pids, h.foreign); i >= 0 {
			if !lists(dir, "cgroup.procs", pids[i]) {
				continue // It has just exited, so its parent is unknown.
			}
			return fmt.Errorf("the broker shares its cgroup, %s, with process %s, which it did not start", dir, pids[i])
		}
		if err := h.mkdir(leaf, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
		h.vacated = dir
		for _, pid := range pids {
			if err := write(leaf, "cgroup.procs", pid); err != nil && !errors.Is(err, syscall.ESRCH) {
				return err
			}
			moved[pid] = true
		}
	}
}

// foreign reports whether a process is neither the broker nor its descendant. Those of other PID
// namespaces are listed as 0.
func (h *Host) foreign(pid string) bool {
	for pid != strconv.Itoa(h.pid) {
		parent := count(filepath.Join(h.proc, pid), "status", "PPid:")
		if parent == 0 {
			return true
		}
		pid = strconv.Itoa(parent)
	}
	return false
}
