package cgroup

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// period is the time, in microseconds, over which the kernel measures a share of CPU.
const period = 100_000

// controller is how the kernel enforces one limit.
type controller struct {
	name string
	// key is the limit's name in a workflow.
	key string
	// amount is in the controller's unit, and zero for no limit.
	amount func(driver.Limits) int64
	set    func(h *Host, group home, amount string) error
}

var controllers = []controller{
	{"memory", "sandbox.memory", func(l driver.Limits) int64 { return l.Memory }, (*Host).setMemory},
	{"pids", "sandbox.pids", func(l driver.Limits) int64 { return int64(l.Pids) }, (*Host).setPids},
	{"cpu", "sandbox.cpus", func(l driver.Limits) int64 { return int64(math.Ceil(l.CPUs * period)) }, (*Host).setCPU},
}

// setMemory allows no swap past the limit, where a command would crawl on instead of failing.
func (h *Host) setMemory(group home, bytes string) error {
	limit, swapLimit, swap := "memory.max", "memory.swap.max", "0"
	if !group.v2 {
		limit, swapLimit, swap = "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", bytes
		// A parent's choice to have its processes hang, and not be killed, is inherited.
		if err := write(group.dir, "memory.oom_control", "0"); err != nil {
			return err
		}
	}
	if err := write(group.dir, limit, bytes); err != nil {
		return err
	}
	if exists(group.dir, swapLimit) {
		return write(group.dir, swapLimit, swap)
	}
	if _, devices, _ := strings.Cut(read(h.proc, "swaps"), "\n"); devices != "" {
		return &Refusal{"the host has swap, and its kernel does not count that for cgroups", "boot with swapaccount=1, or turn swap off"}
	}
	return nil
}

func (*Host) setPids(group home, most string) error {
	return write(group.dir, "pids.max", most)
}

func (*Host) setCPU(group home, quota string) error {
	if group.v2 {
		return write(group.dir, "cpu.max", fmt.Sprint(quota, " ", period))
	}
	if err := cmp.Or(write(group.dir, "cpu.cfs_period_us", strconv.Itoa(period)), write(group.dir, "cpu.cfs_quota_us", quota)); err != nil {
		return &Refusal{err.Error(), "ask for no more CPUs than the broker's own cgroup has, on a kernel with CONFIG_CFS_BANDWIDTH"}
	}
	return nil
}

// SharedMemory returns the bytes of tmpfs files and the like, which killing a process does not free.
func (g *Group) SharedMemory() int64 {
	group, ok := g.homes["memory"]
	if !ok {
		return 0
	}
	return int64(count(group.dir, "memory.stat", "shmem"))
}

// Hits counts the times that a group's processes ran into its limits.
type Hits struct {
	// killed counts the victims of any lack of memory, the host's and the broker's too, and full the
	// times that the group's own ran out. v1 does not tell the two apart.
	killed, full int
	// unborn counts the processes that could not start.
	unborn int
}

// Hits returns the counts so far.
func (g *Group) Hits() (hits Hits) {
	if group, ok := g.homes["memory"]; ok && group.v2 {
		hits.killed, hits.full = count(group.dir, "memory.events", "oom_kill"), count(group.dir, "memory.events", "oom")
	} else if ok {
		hits.killed = count(group.dir, "memory.oom_control", "oom_kill")
		hits.full = hits.killed
	}
	if group, ok := g.homes["pids"]; ok {
		hits.unborn = count(group.dir, "pids.events", "max")
	}
	return hits
}

// HitSince reports which limits were hit after some counts were taken.
func (g *Group) HitSince(before Hits) (memory, pids bool) {
	now := g.Hits()
	return now.killed > before.killed && now.full > before.full, now.unborn > before.unborn
}
