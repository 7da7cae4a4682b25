package guest

import (
	"cmp"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/tree"
)

// largestTable is how much of an image's passwd and group is kept.
const largestTable = 1 << 20

// openImage comes while the guest is still the broker's user, who may walk there.
func (s *Setup) openImage() (err error) {
	if s.Image != "" {
		s.image, err = unix.Open(s.Image, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	}
	return os.NewSyscallError("open", err)
}

// mountImage puts the guest's own files in the base layer. So all of /etc is writable, and nothing is
// written or mounted at a path that the image has a say in.
func (s *Setup) mountImage() error {
	defer unix.Close(s.image)
	image := "/proc/self/fd/" + strconv.Itoa(s.image)
	if err := cmp.Or(makeBase(), os.Mkdir(base+"/run", 0o755), writeEtc(base, table(image, "passwd"), table(image, "group"))); err != nil {
		return err
	}
	return cmp.Or(mountOverlay(root, "root", base, image), checkFolders("/dev", "/mnt", "/proc"))
}

// table returns a file of the image's /etc, or nothing if it is missing or leads out of the image.
func table(image, name string) string {
	file, err := tree.Tree(image).Open("/etc/" + name)
	if err != nil {
		return ""
	}
	defer file.Close()
	content, _ := io.ReadAll(io.LimitReader(file, largestTable))
	return string(content)
}
