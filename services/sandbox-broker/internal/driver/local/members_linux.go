package local

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

// members returns the living processes of a group.
func members(group int) ([]int, error) {
	entries, err := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && livesIn(pid, group) {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// livesIn leaves out zombies, which the PID 1 of some containers never reaps.
func livesIn(pid, group int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// After the program's name come its state, its parent and its group.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	return len(fields) > 2 && string(fields[0]) != "Z" && string(fields[2]) == strconv.Itoa(group)
}
