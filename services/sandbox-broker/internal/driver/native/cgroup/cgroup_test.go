package cgroup

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

var all = driver.Limits{Memory: 64 << 20, Pids: 10, CPUs: 1.5}

// standIn is a folder that stands in for /proc and cgroups v2. The broker is process 10, and its
// cgroup is mounted from below the root, at a path with a space.
type standIn struct {
	*Host
	t   *testing.T
	own string
	// files are those of a new cgroup.
	files string
}

func newStandIn(t *testing.T) *standIn {
	root := t.TempDir()
	s := &standIn{t: t, own: filepath.Join(root, "c g", "broker"), files: "cgroup.procs memory.max memory.swap.max pids.max cpu.max"}
	s.Host = &Host{proc: filepath.Join(root, "proc"), pid: 10, rmdir: os.RemoveAll, mkdir: func(dir string, mode os.FileMode) error {
		if err := os.Mkdir(dir, mode); err != nil {
			return err
		}
		for name := range strings.FieldsSeq(s.files) {
			s.put(dir, name, "")
		}
		return nil
	}}
	s.put(s.proc, "self/cgroup", "0::/slice/broker\n")
	s.put(s.proc, "self/mountinfo", "1 0 0:1 /other /nowhere rw - cgroup2 cgroup2 rw\n2 0 0:1 /slice "+root+`/c\040g rw shared:1 - cgroup2 cgroup2 rw`)
	s.put(s.proc, "11/status", "PPid:\t10\n")
	s.put(s.proc, "12/status", "PPid:\t1\n")
	s.put(s.own, "cgroup.type", "domain\n")
	s.put(s.own, "cgroup.controllers", "cpu memory pids\n")
	s.put(s.own, "cgroup.subtree_control", "")
	s.put(s.own, "cgroup.procs", "10\n11\n")
	return s
}

func (s *standIn) put(dir, name, content string) {
	path := filepath.Join(dir, name)
	require.NoError(s.t, cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o600)))
}

func (s *standIn) children() []string {
	dirs, err := filepath.Glob(filepath.Join(s.own, "runmesh-*"))
	require.NoError(s.t, err)
	return dirs
}

func TestV2HasOneCgroupBesideTheBrokersLeaf(t *testing.T) {
	s := newStandIn(t)
	group, err := s.NewGroup("owner", all)
	require.NoError(t, err)
	require.Len(t, group.Procs, 1)
	dir, leaf := group.dirs[0], filepath.Join(s.own, "runmesh-broker")
	assert.ElementsMatch(t, []string{dir, leaf}, s.children())
	assert.Subset(t, strings.Fields(read(leaf, "cgroup.procs")), []string{"10", "11"})
	assert.Equal(t, "+memory\n+pids\n+cpu\n", read(s.own, "cgroup.subtree_control"))
	for name, want := range map[string]string{"memory.max": "67108864\n", "memory.swap.max": "0\n", "pids.max": "10\n", "cpu.max": "150000 100000\n"} {
		assert.Equal(t, want, read(dir, name), name)
	}
	s.put(dir, "memory.events", "max 9\noom 3\noom_kill 2\noom_group_kill 0\n")
	s.put(dir, "pids.events", "max 5\n")
	memory, pids := group.HitSince(Hits{})
	assert.True(t, memory && pids)
	before := group.Hits()
	s.put(dir, "memory.events", "max 9\noom 3\noom_kill 3\noom_group_kill 0\n")
	memory, pids = group.HitSince(before)
	assert.False(t, memory || pids, "a cgroup further up ran out")
	require.NoError(t, group.Remove())
	assert.ElementsMatch(t, []string{leaf}, s.children())

	s.put(s.proc, "self/cgroup", "0::/slice/broker/runmesh-broker\n")
	next, err := s.NewGroup("owner", all)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{next.dirs[0], leaf}, s.children())
}

func TestV2RootIsNotVacated(t *testing.T) {
	s := newStandIn(t)
	require.NoError(t, os.Remove(filepath.Join(s.own, "cgroup.type")))
	s.put(s.own, "cgroup.procs", "10\n12\n")
	group, err := s.NewGroup("owner", all)
	require.NoError(t, err)
	assert.Equal(t, group.dirs, s.children())
}

func TestOnlyTheOwnersLeftoversAreRemoved(t *testing.T) {
	s := newStandIn(t)
	_, err := s.NewGroup("crashed", all)
	require.NoError(t, err)
	other, err := s.NewGroup("other", all)
	require.NoError(t, err)
	require.NoError(t, s.RemoveAll("crashed"))
	assert.ElementsMatch(t, []string{other.dirs[0], filepath.Join(s.own, "runmesh-broker")}, s.children())
}

func TestARefusalNamesTheLimitAndLeavesNothing(t *testing.T) {
	for want, spoil := range map[string]func(*standIn){
		"sandbox.memory .* with process 12, .*Delegate=yes": func(s *standIn) { s.put(s.own, "cgroup.procs", "10\n12\n") },
		"sandbox.memory .* with process 0,":                 func(s *standIn) { s.put(s.own, "cgroup.procs", "0\n10\n") },
		"sandbox.memory .* no mounted cgroup":               func(s *standIn) { s.put(s.proc, "self/cgroup", "0::/../slice/broker\n") },
		"sandbox.cpus .* not given the cpu controller": func(s *standIn) {
			s.put(s.own, "cgroup.procs", "")
			s.put(s.own, "cgroup.controllers", "cpuset memory pids\n")
		},
		"sandbox.memory .* swapaccount=1": func(s *standIn) {
			s.put(s.own, "cgroup.procs", "")
			s.put(s.proc, "swaps", "Filename Type\n/swap file\n")
			s.files = "cgroup.procs memory.max"
		},
	} {
		s := newStandIn(t)
		spoil(s)
		_, err := s.NewGroup("owner", driver.Limits{})
		require.NoError(t, err)
		_, err = s.NewGroup("owner", all)
		require.ErrorAs(t, err, new(*Refusal))
		assert.Regexp(t, want, err.Error())
		assert.Empty(t, s.children(), want)
	}
}
