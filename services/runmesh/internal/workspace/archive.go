package workspace

import (
	"archive/tar"
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
)

// manifestPrefix starts the archive's comment, which tar passes over.
const manifestPrefix = "runmesh.workspace.v1 "

// Pack writes the files as a gzipped tar archive. They keep their times, and of their modes what git does.
func (l *Listing) Pack(to io.Writer) error {
	zipped := gzip.NewWriter(to)
	archive := tar.NewWriter(zipped)
	rules, err := json.Marshal(l.manifest)
	if err != nil {
		return err
	}
	err = archive.WriteHeader(&tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": manifestPrefix + string(rules)}})
	if err != nil {
		return fmt.Errorf("the workspace's ignore rules cannot be sent: %w", err)
	}
	for _, e := range l.entries {
		if err := l.folder.pack(archive, e); err != nil {
			return unreadable(e.path, err)
		}
	}
	return cmp.Or(archive.Close(), zipped.Close())
}

func (f *Folder) pack(archive *tar.Writer, e entry) (err error) {
	// In GNU's format a name is bytes, where in PAX's it would be converted to the sandbox's locale.
	header := &tar.Header{Format: tar.FormatGNU, Name: e.path, Mode: 0o755, ModTime: e.info.ModTime()}
	if e.info.IsDir() {
		header.Typeflag, header.Name = tar.TypeDir, e.path+"/"
		return archive.WriteHeader(header)
	} else if !e.info.Mode().IsRegular() {
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = f.root.Readlink(e.path); err != nil {
			return err
		}
		return archive.WriteHeader(header)
	}
	file, info, err := f.openFile(e.path)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag, header.Size, header.Mode = tar.TypeReg, info.Size(), int64(fileMode(info.Mode()).perm())
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	if _, err = io.CopyN(archive, file, header.Size); errors.Is(err, io.EOF) {
		return errMoving
	}
	return err
}

// readArchive returns the manifest, which is empty if another client made the archive, and the paths
// of all that it has, with the folders above them.
func readArchive(from io.Reader) (m manifest, sent map[string]bool, err error) {
	zipped, err := gzip.NewReader(bufio.NewReader(from))
	if err != nil {
		return m, nil, err
	}
	sent = map[string]bool{}
	for archive := tar.NewReader(zipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return m, sent, nil
		} else if err != nil {
			return m, nil, err
		}
		if header.Typeflag != tar.TypeXGlobalHeader {
			name := path.Clean("/" + header.Name)[1:]
			for _, each := range append(parents(name), name) {
				sent[each] = true
			}
		} else if rules, ok := strings.CutPrefix(header.PAXRecords["comment"], manifestPrefix); ok {
			if err := json.Unmarshal([]byte(rules), &m); err != nil {
				return m, nil, err
			}
		}
	}
}
