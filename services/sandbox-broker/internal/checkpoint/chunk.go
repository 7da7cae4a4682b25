package checkpoint

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unique"

	checkpointv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/checkpoint/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	// version starts every id.
	version = "1"

	// Chunks are 40 KiB on average.
	leastChunk = 8 << 10
	mostChunk  = 128 << 10
	cutBits    = 15
)

type digest = [sha256.Size]byte

// chunk is checkpointv1.Chunk as a value.
type chunk struct {
	digest digest
	size   int64
	line   string
	pack   uint64
	offset uint32
}

func (c chunk) hole() bool { return c.line == "" }

func (c chunk) proto() *checkpointv1.Chunk {
	if c.hole() {
		return &checkpointv1.Chunk{Size: c.size}
	}
	return &checkpointv1.Chunk{Digest: c.digest[:], Size: c.size, Line: c.line, Pack: c.pack, Offset: c.offset}
}

func chunkOf(stored *checkpointv1.Chunk) chunk {
	c := chunk{size: stored.GetSize(), line: unique.Make(stored.GetLine()).Value(), pack: stored.GetPack(), offset: stored.GetOffset()}
	copy(c.digest[:], stored.GetDigest())
	return c
}

// id names the checkpoint whose record the chunk holds.
func (c chunk) id() string {
	return fmt.Sprintf("%s.%s.%x.%d.%d.%x", version, c.line, c.pack, c.offset, c.size, c.digest)
}

func parseID(id string) (c chunk, err error) {
	var sum []byte
	_, err = fmt.Sscanf(strings.ReplaceAll(id, ".", " "), version+" %s %x %d %d %x", &c.line, &c.pack, &c.offset, &c.size, &sum)
	copy(c.digest[:], sum)
	if err != nil || !topology.ValidName(c.line) || c.id() != id {
		return c, fmt.Errorf("%w: %.200q is not an id of format %s, so another provider or a later runmesh made it", ErrForeign, id, version)
	}
	return c, nil
}

// gear gives each byte a random word. With other words, old chunks would not be found again.
var gear = sync.OnceValue(func() (words *[256]uint64) {
	words = new([256]uint64)
	for i := range words {
		sum := sha256.Sum256([]byte{byte(i)})
		words[i] = binary.BigEndian.Uint64(sum[:])
	}
	return words
})

// cut returns the length of data's first chunk. The last 64 bytes decide where one ends, so the
// cuts after an edit fall where they fell before.
func cut(data []byte) int {
	words, hash := gear(), uint64(0)
	for i := leastChunk; i < len(data); i++ {
		if hash = hash<<1 + words[data[i]]; hash>>(64-cutBits) == 0 {
			return i + 1
		}
	}
	return len(data)
}

var windows = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 4*mostChunk) }}

// split passes each chunk of content to take, which must not keep it.
func split(content io.Reader, take func([]byte) error) error {
	window, _ := windows.Get().(*bufio.Reader)
	defer windows.Put(window)
	defer window.Reset(nil)
	window.Reset(content)
	for ended := false; ; {
		wanted := mostChunk
		if ended {
			wanted = window.Buffered()
		}
		data, err := window.Peek(wanted)
		if errors.Is(err, io.EOF) {
			ended = true
		} else if err != nil {
			return err
		}
		if len(data) == 0 {
			return nil
		}
		length := cut(data)
		if err := take(data[:length]); err != nil {
			return err
		}
		_, _ = window.Discard(length)
	}
}
