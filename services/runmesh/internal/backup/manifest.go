// Package backup copies a running mesh's streams to a file, and puts them into an empty NATS.
//
// NATS has snapshots of its own, but one leaves out a key that is replaced while it is taken, and
// nothing ties those of two streams together. So the messages are read here, in an order that makes
// the copy one that a mesh can go on from.
package backup

import (
	"archive/zip"
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/encoding/protodelim"

	backupv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/backup/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// A backup is a ZIP file of parts, and of this.
const manifestName = "runmesh-backup.json"

// Manifest says what a backup holds.
type Manifest struct {
	Format int `json:"format"`
	// Time is when the journal was last read. All that was acknowledged before is in the backup.
	Time time.Time `json:"time"`
	// Mesh is the DID of the key that the mesh's secret gives.
	Mesh string `json:"mesh"`
	// Secret and Token are those of a data folder, if it kept them.
	Secret  string    `json:"secret,omitempty"`
	Token   string    `json:"token,omitempty"`
	Streams []*Stream `json:"streams"`
}

// Stream is what a backup holds of one.
type Stream struct {
	Config jetstream.StreamConfig `json:"config"`
	// First is the sequence of its first message, and Last the highest that is used up.
	First     uint64     `json:"first"`
	Last      uint64     `json:"last"`
	Messages  uint64     `json:"messages"`
	Bytes     uint64     `json:"bytes"`
	Parts     []string   `json:"parts"`
	Consumers []Consumer `json:"consumers,omitempty"`
}

// Consumer is a durable one. All after its floor is delivered again.
type Consumer struct {
	Config jetstream.ConsumerConfig `json:"config"`
	Floor  jetstream.SequenceInfo   `json:"floor"`
}

// Totals counts the messages of all streams, and their bytes.
func (m *Manifest) Totals() (messages, bytes uint64) {
	for _, s := range m.Streams {
		messages, bytes = messages+s.Messages, bytes+s.Bytes
	}
	return messages, bytes
}

// File is a backup that is open for reading.
type File struct {
	Manifest
	path string
	zip  *zip.ReadCloser
}

// Open reads a backup's manifest, and refuses a format that is newer than this build.
func Open(path string) (*File, error) {
	archive, err := zip.OpenReader(path)
	if _, unread := errors.AsType[*fs.PathError](err); unread {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%s is no backup of runmesh's, or is cut short", path)
	}
	f := &File{path: path, zip: archive}
	if err := f.readManifest(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *File) readManifest() error {
	text, err := fs.ReadFile(f.zip, manifestName)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is no backup of runmesh's: it has no %s", f.path, manifestName)
	} else if err != nil {
		return f.damaged(manifestName, err)
	}
	// A newer format may have other types, so the version is judged first.
	err = json.Unmarshal(text, &f.Manifest)
	if err == nil && f.journal() == nil {
		err = errors.New("it has no journal")
	}
	if f.Format > topology.Format || err == nil {
		return topology.CheckFormat(f.path, strconv.Itoa(f.Format))
	}
	return f.damaged(manifestName, err)
}

func (m *Manifest) journal() *Stream {
	for _, s := range m.Streams {
		if s.Config.Name == topology.JournalStream && s.Config.Metadata[topology.JournalIDKey] != "" {
			return s
		}
	}
	return nil
}

// Close releases the file.
func (f *File) Close() error {
	return f.zip.Close()
}

func (f *File) damaged(part string, err error) error {
	return fmt.Errorf("%s is damaged in %s: %w", f.path, part, err)
}

// Verify reads every message, and holds each part against its checksum.
func (f *File) Verify() error {
	for _, s := range f.Streams {
		var count uint64
		if err := f.each(s, func(*backupv1.Message) error { count++; return nil }); err != nil {
			return err
		} else if count != s.Messages {
			return f.damaged(s.Config.Name, fmt.Errorf("it has %d of %d messages", count, s.Messages))
		}
	}
	return nil
}

func (f *File) each(s *Stream, visit func(*backupv1.Message) error) error {
	for _, name := range s.Parts {
		part, err := f.zip.Open(name)
		if err != nil {
			return f.damaged(name, err)
		}
		defer part.Close()
		for reader := bufio.NewReader(part); ; {
			message := &backupv1.Message{}
			if err := (protodelim.UnmarshalOptions{MaxSize: 65 << 20}).UnmarshalFrom(reader, message); err == io.EOF { //nolint:errorlint // A wrapped one is a message that is cut short.
				break
			} else if err != nil {
				return f.damaged(name, err)
			}
			if err := visit(message); err != nil {
				return err
			}
		}
	}
	return nil
}
