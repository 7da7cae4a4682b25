package checkpoint

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/protobuf/proto"

	checkpointv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/checkpoint/v1"
)

// cachedPacks is how many unpacked packs a Reader keeps.
const cachedPacks = 16

// Reader fetches content, and checks every chunk against its digest. It is quickest with entries
// in their order.
type Reader struct {
	store  *Store
	tenant string
	packs  *lru.Cache[string, []byte]
}

func (s *Store) newReader(tenant string) *Reader {
	packs, _ := lru.New[string, []byte](cachedPacks)
	return &Reader{s, tenant, packs}
}

// Copy writes a File's content, with zeros for its holes.
func (r *Reader) Copy(ctx context.Context, to io.Writer, e *Entry) error {
	return r.each(ctx, e, func(_ int64, data []byte, hole int64) error {
		_, err := io.Copy(to, io.MultiReader(bytes.NewReader(data), io.LimitReader(zeros{}, hole)))
		return err
	})
}

// CopySparse writes a File's content, and leaves its holes unwritten.
func (r *Reader) CopySparse(ctx context.Context, to io.WriterAt, e *Entry) error {
	return r.each(ctx, e, func(offset int64, data []byte, _ int64) error {
		_, err := to.WriteAt(data, offset)
		return err
	})
}

func (r *Reader) each(ctx context.Context, e *Entry, take func(offset int64, data []byte, hole int64) error) error {
	var offset int64
	for _, piece := range e.chunks {
		data, err := r.chunk(ctx, piece)
		if err != nil {
			return fmt.Errorf("reading %.200q: %w", e.Path, err)
		}
		if err := take(offset, data, piece.size-int64(len(data))); err != nil {
			return err
		}
		offset += piece.size
	}
	return nil
}

// chunk returns no bytes for a hole.
func (r *Reader) chunk(ctx context.Context, piece chunk) ([]byte, error) {
	if piece.hole() {
		return nil, nil
	}
	subject := packSubject(r.tenant, piece.line, piece.pack)
	pack, ok := r.packs.Get(subject)
	if !ok {
		packed, err := r.store.getPack(ctx, subject)
		if err != nil {
			return nil, err
		}
		if pack, err = decoder().DecodeAll(packed, nil); err != nil {
			return nil, fmt.Errorf("%w: unpacking %s: %w", ErrDamaged, subject, err)
		}
		r.packs.Add(subject, pack)
	}
	start := int64(piece.offset)
	if piece.size < 0 || piece.size > int64(len(pack))-start || sha256.Sum256(pack[start:start+piece.size]) != piece.digest {
		return nil, fmt.Errorf("%w: a chunk of %s does not match its digest", ErrDamaged, subject)
	}
	return pack[start : start+piece.size], nil
}

func (r *Reader) record(ctx context.Context, id string) (*checkpointv1.Record, error) {
	piece, err := parseID(id)
	if err != nil {
		return nil, err
	}
	data, err := r.chunk(ctx, piece)
	if errors.Is(err, errNoPack) {
		return nil, fmt.Errorf("%w: %s", ErrNotFound, id)
	} else if err != nil {
		return nil, err
	}
	record := new(checkpointv1.Record)
	if err := proto.Unmarshal(data, record); err != nil {
		return nil, fmt.Errorf("%w: the record of %s: %w", ErrDamaged, id, err)
	}
	return record, nil
}

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}
