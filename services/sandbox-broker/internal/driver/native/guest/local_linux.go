package guest

import (
	"os"
	"path"

	"golang.org/x/sys/unix"
)

const (
	// ourLocal is the layer of our own folders, and stagedLocal is where the overlay waits for the root.
	ourLocal    = "stage/local"
	stagedLocal = "stage/overlay"
)

// localMount makes /usr/local writable and keeps what the host has there. It carries how that went.
type localMount chan error

func (m localMount) begin() error {
	if info, err := os.Lstat(hostLocal); err != nil || !info.IsDir() {
		close(m)
	} else {
		go func() { m <- stageLocal() }()
	}
	return nil
}

func (m localMount) finish() error {
	if err, staged := <-m; err != nil || !staged {
		return err
	}
	return mount(stagedLocal, root+hostLocal, "", unix.MS_MOVE, "")
}

// stageLocal lays folders of our own, with the same names, over those that installers use. The
// host's belong to a stranger.
func stageLocal() error {
	const depth = 2
	for _, name := range []string{"bin", "etc", "include", "lib", "lib64", "sbin", "share", "src"} {
		if err := mirror(path.Join(hostLocal, name), path.Join(ourLocal, name), depth); err != nil {
			return err
		}
	}
	if err := os.Mkdir(stagedLocal, 0o755); err != nil {
		return err
	}
	return mountOverlay(stagedLocal, "local", ourLocal, hostLocal)
}

func mirror(host, ours string, depth int) error {
	if info, err := os.Lstat(host); err == nil && (!info.IsDir() || unix.Access(host, unix.R_OK|unix.X_OK) != nil) {
		return nil
	}
	if err := os.MkdirAll(ours, 0o755); err != nil || depth == 0 {
		return err
	}
	entries, _ := os.ReadDir(host)
	for _, entry := range entries {
		if entry.IsDir() {
			if err := mirror(path.Join(host, entry.Name()), path.Join(ours, entry.Name()), depth-1); err != nil {
				return err
			}
		}
	}
	return nil
}
