package image

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/runmesh/runmesh/internal/units"
)

const (
	// whiteout starts the name of an entry that deletes another from the layers below.
	whiteout = ".wh."
	// opaque is the name of an entry that deletes all that the layers below have in its folder.
	opaque = ".wh..wh..opq"

	mostEntries = 1_000_000
	deepestPath = 128
	// leastCost is what any entry is taken to need of the disk.
	leastCost = 4 * units.KiB
)

// unpacker writes the entries of layers below a root. It gives everything to one owner who may change
// it, and keeps no device, pipe, set-id bit or extended attribute: overlayfs takes orders from those.
type unpacker struct {
	root        *os.Root
	owner       int
	size, limit units.Size
	entries     int
	// fresh has the paths of the present layer and the folders above them, which its whiteouts spare.
	fresh map[string]bool
	// lastParent saves resolving one folder for each of its entries. Any deletion clears it.
	lastParent *struct{ written, actual string }
}

func (u *unpacker) entry(header *tar.Header, content io.Reader) error {
	written := path.Clean("/" + header.Name)
	if written == "/" || header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	if err := u.charge(header.Size); err != nil {
		return err
	}
	dir, err := u.parent(path.Dir(written))
	if err != nil {
		return err
	}
	base := path.Base(written)
	hidden, hides := strings.CutPrefix(base, whiteout)
	switch {
	case base == opaque:
		return u.hideBelow(dir)
	case hides && (hidden == "" || hidden == "." || hidden == ".."):
		return errors.New("this whiteout names no file")
	case hides:
		return u.hide(path.Join(dir, hidden))
	}
	return u.create(path.Join(dir, base), header, content)
}

// charge goes by the size that an entry claims, which a sparse file has more of than its layer.
func (u *unpacker) charge(size int64) error {
	cost := max(units.Size(size), leastCost)
	if u.entries++; u.entries > mostEntries {
		return fmt.Errorf("the image has over %d files", mostEntries)
	} else if cost > u.limit-u.size {
		return tooLarge(u.limit)
	}
	u.size += cost
	return nil
}

// resolve follows the links in a path as a process would that had the image as its root.
func (u *unpacker) resolve(written string) (string, error) {
	tooDeep := fmt.Errorf("it is over %d folders deep", deepestPath)
	if strings.Count(written, "/") > deepestPath {
		return "", tooDeep
	}
	full, err := securejoin.SecureJoin(u.root.Name(), written)
	actual := path.Join(".", strings.TrimPrefix(full, u.root.Name()))
	if err == nil && strings.Count(actual, "/") > deepestPath {
		return "", tooDeep
	}
	return actual, err
}

// parent returns where a folder really is, and makes it if no layer has.
func (u *unpacker) parent(written string) (string, error) {
	if u.lastParent == nil || u.lastParent.written != written {
		actual, err := u.resolve(written)
		if err != nil {
			return "", err
		} else if err := u.mkdirAll(actual); err != nil {
			return "", err
		}
		u.lastParent = &struct{ written, actual string }{written, actual}
	}
	return u.lastParent.actual, nil
}

func (u *unpacker) mkdirAll(name string) error {
	if name == "." {
		return nil
	} else if info, err := u.root.Lstat(name); err == nil && info.IsDir() && u.fresh[name] {
		return nil
	} else if err := u.mkdirAll(path.Dir(name)); err != nil {
		return err
	}
	u.fresh[name] = true
	if err := u.root.Mkdir(name, 0o755); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return cmp.Or(u.charge(0), u.own(name))
}

func (u *unpacker) create(name string, header *tar.Header, content io.Reader) error {
	old, err := u.root.Lstat(name)
	merges := err == nil && old.IsDir() && header.Typeflag == tar.TypeDir
	if err == nil && !merges {
		if err := u.remove(name); err != nil {
			return err
		}
	}
	u.fresh[name] = true
	mode := header.FileInfo().Mode() & (fs.ModePerm | fs.ModeSticky)
	switch header.Typeflag {
	case tar.TypeDir:
		if !merges {
			if err := u.root.Mkdir(name, 0o700); err != nil {
				return err
			}
		}
		return cmp.Or(u.own(name), u.root.Chmod(name, mode|0o700))
	case tar.TypeReg, tar.TypeGNUSparse:
		file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		// Python tells by the time whether its compiled files are current.
		return cmp.Or(err, u.own(name), file.Chmod(mode|0o600), file.Close(), u.root.Chtimes(name, header.ModTime, header.ModTime))
	case tar.TypeSymlink:
		return cmp.Or(u.root.Symlink(header.Linkname, name), u.own(name))
	case tar.TypeLink:
		target := path.Clean("/" + header.Linkname)
		dir, err := u.resolve(path.Dir(target))
		if err != nil {
			return err
		}
		return u.root.Link(path.Join(dir, path.Base(target)), name)
	}
	return nil
}

// hide deletes what the layers below have at a path.
func (u *unpacker) hide(name string) error {
	if !u.fresh[name] {
		return u.remove(name)
	} else if info, err := u.root.Lstat(name); err != nil || !info.IsDir() {
		return nil
	}
	return u.hideBelow(name)
}

func (u *unpacker) hideBelow(name string) error {
	dir, err := u.root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	names, err := dir.Readdirnames(0)
	err = cmp.Or(err, dir.Close())
	for _, below := range names {
		err = cmp.Or(err, u.hide(path.Join(name, below)))
	}
	return err
}

func (u *unpacker) remove(name string) error {
	u.lastParent = nil
	return u.root.RemoveAll(name)
}

func (u *unpacker) own(name string) error {
	if u.owner == 0 {
		return nil
	}
	return u.root.Lchown(name, u.owner, u.owner)
}
