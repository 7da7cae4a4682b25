package folder_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestUnchangedFilesAreNotOpenedAgain(t *testing.T) {
	r := newRig(t)
	r.write("large", strings.Repeat("x", 5<<20))
	state := r.save()
	restored := r.restore(heir, state)

	watcher, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	require.NoError(t, err)
	defer unix.Close(watcher)
	for _, path := range []string{r.at("large"), restored.at("large")} {
		_, err = unix.InotifyAddWatch(watcher, path, unix.IN_OPEN)
		require.NoError(t, err)
	}
	opened := func() bool {
		_, err := unix.Read(watcher, make([]byte, 4096))
		return err == nil
	}
	r.reopen(run)
	restored.reopen(heir)
	assert.Equal(t, []string{state, state}, []string{r.save(), restored.save()})
	assert.False(t, opened())
	require.NoError(t, os.Chmod(r.at("large"), 0o600))
	r.save()
	assert.True(t, opened())
}

func TestAWriteThroughAMappingIsSeen(t *testing.T) {
	r := newRig(t)
	var disk unix.Statfs_t
	require.NoError(t, unix.Statfs(r.Path, &disk))
	if disk.Type == unix.TMPFS_MAGIC {
		t.Skip("tmpfs does not stamp such writes")
	}
	r.write("mapped", strings.Repeat("-", 5<<20))
	file, err := os.OpenFile(r.at("mapped"), os.O_RDWR, 0)
	require.NoError(t, err)
	defer file.Close()
	memory, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_WRITE, unix.MAP_SHARED)
	require.NoError(t, err)
	defer func() { assert.NoError(t, unix.Munmap(memory)) }()
	memory[0] = '1'
	r.save()
	memory[0] = '2'
	assert.Equal(t, "2", r.restore(heir, r.save()).read("mapped")[:1])
}
