package folder

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/gob"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
)

const (
	stampsName = "stamps"
	// noteHeader is a note's length and checksum.
	noteHeader = 8
	// leastRewrite is how many stamps out of date are never worth a rewrite.
	leastRewrite = 1024
)

// stamp tells a file that has changed from one that has not. The zero stamp matches no file.
type stamp struct {
	Inode                   uint64
	Size, Modified, Changed int64
}

func stampOf(stat *unix.Stat_t) stamp {
	return stamp{stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano()}
}

// note is what one Save adds to the log.
type note struct {
	ID     string
	Stamps map[string]stamp
}

// stampLog keeps, in a sandbox's folder, the stamps that its files had when they were as a checkpoint
// has them. It is never synced: any number of its first notes is true of an earlier checkpoint.
type stampLog struct {
	path   string
	id     string
	stamps map[string]stamp
	// sound means that the file ends with the last note, so that another can follow.
	sound bool
	// written counts the notes and stamps in the file.
	written int
}

func newStamps(dir string) *stampLog {
	return &stampLog{path: filepath.Join(dir, stampsName), stamps: map[string]stamp{}}
}

// readStamps reads as far as the log is whole.
func readStamps(dir string) *stampLog {
	l := newStamps(dir)
	data, _ := os.ReadFile(l.path)
	for len(data) >= noteHeader {
		length, sum, rest := int(binary.BigEndian.Uint32(data)), binary.BigEndian.Uint32(data[4:]), data[noteHeader:]
		var next note
		if length > len(rest) || crc32.ChecksumIEEE(rest[:length]) != sum || gob.NewDecoder(bytes.NewReader(rest[:length])).Decode(&next) != nil {
			break
		}
		l.take(next)
		data = rest[length:]
		l.sound = len(data) == 0
	}
	return l
}

func (l *stampLog) take(next note) {
	l.id, l.written = next.ID, l.written+1+len(next.Stamps)
	maps.Copy(l.stamps, next.Stamps)
}

// record notes a checkpoint, and the stamps of what was read for it.
func (l *stampLog) record(saved *checkpoint.Checkpoint, stamps map[string]stamp) error {
	next := note{saved.ID, stamps}
	if next.ID == l.id && len(stamps) == 0 && l.sound {
		return nil
	}
	l.take(next)
	if !l.sound || l.written > 2*saved.Len()+leastRewrite {
		maps.DeleteFunc(l.stamps, func(path string, _ stamp) bool { return saved.Entry(path) == nil })
		l.written = 1 + len(l.stamps)
		err := writeNote(l.path+".new", os.O_CREATE|os.O_TRUNC, note{l.id, l.stamps})
		if err == nil {
			err = os.Rename(l.path+".new", l.path)
		}
		l.sound = err == nil
		return err
	}
	err := writeNote(l.path, os.O_APPEND, next)
	l.sound = err == nil
	return err
}

func writeNote(path string, flags int, next note) error {
	buffer := bytes.NewBuffer(make([]byte, noteHeader))
	if err := gob.NewEncoder(buffer).Encode(next); err != nil {
		return err
	}
	data := buffer.Bytes()
	binary.BigEndian.PutUint32(data, uint32(len(data)-noteHeader))
	binary.BigEndian.PutUint32(data[4:], crc32.ChecksumIEEE(data[noteHeader:]))
	file, err := os.OpenFile(path, os.O_WRONLY|unix.O_NOFOLLOW|flags, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return cmp.Or(err, file.Close())
}
