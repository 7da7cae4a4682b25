package cgroup

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// longestDeath is how long a process that is exiting may keep its cgroup busy.
const longestDeath = 2 * time.Second

// whileBusy waits out processes that are exiting. They cannot be moved, and v1 gives no signal of their end.
func whileBusy(deadline time.Time, try func() error) error {
	err := try()
	for ; errors.Is(err, syscall.EBUSY) && time.Now().Before(deadline); err = try() {
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

// read returns nothing for a file that is missing.
func read(dir, name string) string {
	content, _ := os.ReadFile(filepath.Join(dir, name))
	return string(content)
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

func lists(dir, name, word string) bool {
	return slices.Contains(strings.Fields(read(dir, name)), word)
}

// count returns the number on the line that starts with a key.
func count(dir, name, key string) int {
	for line := range strings.Lines(read(dir, name)) {
		if words := strings.Fields(line); len(words) == 2 && words[0] == key {
			number, _ := strconv.Atoi(words[1])
			return number
		}
	}
	return 0
}

func open(dir, name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_APPEND, 0)
}

func write(dir, name, value string) error {
	file, err := open(dir, name)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value + "\n")
	return cmp.Or(err, file.Close())
}
