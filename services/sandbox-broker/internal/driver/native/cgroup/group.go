package cgroup

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

const (
	fixV1 = "run the sandbox-broker as root with /sys/fs/cgroup writable, or start it in a cgroup that its user owns"
	fixV2 = "start the sandbox-broker alone in a cgroup that it may write, as with Delegate=yes in its systemd unit " +
		"or `systemd-run --user --scope -p Delegate=yes runmesh ...`"
)

// Refusal says why this host cannot enforce a limit.
type Refusal struct {
	Cause, Fix string
}

func (r *Refusal) Error() string { return r.Cause + "; " + r.Fix }

// Group is one sandbox's cgroups, one in each hierarchy that its limits need.
type Group struct {
	Limits driver.Limits
	// Procs has each cgroup's cgroup.procs. Whoever is given them can move a process in.
	Procs []*os.File

	host *Host
	dirs []string
	// homes has the cgroups by controller.
	homes map[string]home
}

// prefix starts the names of one owner's cgroups, so that brokers can share a parent.
func prefix(owner string) string {
	sum := sha256.Sum256([]byte(owner))
	return fmt.Sprintf("runmesh-%x-", sum[:8])
}

// NewGroup makes cgroups that enforce all the limits, or returns a Refusal. With no limits it touches
// nothing. The owner is any text that stays the same when the broker starts again.
func (h *Host) NewGroup(owner string, limits driver.Limits) (*Group, error) {
	g := &Group{Limits: limits, host: h, homes: map[string]home{}}
	name := prefix(owner) + rand.Text()
	for _, c := range controllers {
		if c.amount(limits) == 0 {
			continue
		}
		own, err := h.prepare(c.name)
		if err == nil {
			err = g.add(c, home{filepath.Join(own.dir, name), own.v2})
		}
		if err != nil {
			_ = g.Remove()
			return nil, refuse(c, own, err)
		}
	}
	return g, nil
}

func refuse(c controller, own home, err error) *Refusal {
	cause, fix := err.Error(), fixV1
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		cause, fix = refusal.Cause, refusal.Fix
	} else if own.v2 || own.dir == "" {
		fix = fixV2
	}
	return &Refusal{c.key + " cannot be enforced: " + cause, fix + ", or remove " + c.key}
}

func (g *Group) add(c controller, group home) error {
	if !slices.Contains(g.dirs, group.dir) {
		if err := g.host.mkdir(group.dir, 0o755); err != nil {
			return err
		}
		g.dirs = append(g.dirs, group.dir)
		procs, err := open(group.dir, "cgroup.procs")
		if err != nil {
			return err
		}
		g.Procs = append(g.Procs, procs)
	}
	g.homes[c.name] = group
	return c.set(g.host, group, strconv.FormatInt(c.amount(g.Limits), 10))
}

// Remove removes the cgroups, whose processes must have been killed.
func (g *Group) Remove() error {
	for _, procs := range g.Procs {
		_ = procs.Close()
	}
	return g.host.remove(g.dirs)
}

// RemoveAll removes every cgroup of an owner.
func (h *Host) RemoveAll(owner string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	var dirs []string
	for _, c := range controllers {
		own, err := h.find(c.name)
		if err != nil {
			continue
		}
		entries, _ := os.ReadDir(own.dir)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), prefix(owner)) {
				dirs = append(dirs, filepath.Join(own.dir, entry.Name()))
			}
		}
	}
	return h.remove(dirs)
}

func (h *Host) remove(dirs []string) error {
	var failures []error
	deadline := time.Now().Add(longestDeath)
	for _, dir := range dirs {
		if err := whileBusy(deadline, func() error { return h.rmdir(dir) }); err != nil && !errors.Is(err, os.ErrNotExist) {
			failures = append(failures, fmt.Errorf("removing %s: %w", dir, err))
		}
	}
	return errors.Join(failures...)
}
