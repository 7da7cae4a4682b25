package checkpoint

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	// packSize stays under NATS's default payload limit, even when nothing compresses.
	packSize = 960 << 10
	// mostSending is how many packs of one save are on their way at once.
	mostSending = 3
)

// These fail only for a bad option.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2<<20))
		return d
	})
)

func packSubject(tenant, line string, pack uint64) string {
	return topology.PackSubject(tenant, line, strconv.FormatUint(pack, 16))
}

// packer gathers one save's chunks into packs, and sends each as it fills.
type packer struct {
	chain   *Chain
	ctx     context.Context
	sending *errgroup.Group
	name    uint64
	data    []byte
}

func newPacker(ctx context.Context, chain *Chain) *packer {
	sending, ctx := errgroup.WithContext(ctx)
	// A cluster takes one write at a time of those that name the same hold.
	if sending.SetLimit(mostSending); chain.store.stream.CachedInfo().Config.Replicas > 1 {
		sending.SetLimit(1)
	}
	return &packer{chain: chain, ctx: ctx, sending: sending, name: rand.Uint64()}
}

// add returns where data will be once the pack has been sent.
func (p *packer) add(sum digest, data []byte) (chunk, error) {
	if len(p.data)+len(data) > packSize {
		if err := p.send(); err != nil {
			return chunk{}, err
		}
		p.data = make([]byte, 0, packSize)
	}
	piece := chunk{sum, int64(len(data)), p.chain.line, p.name, uint32(len(p.data))}
	p.data = append(p.data, data...)
	return piece, nil
}

func (p *packer) send() (err error) {
	c := p.chain
	if c.held == 0 {
		if c.held, err = c.store.hold(p.ctx, c.owner, c.line); err != nil {
			return err
		}
	}
	subject, data, held := packSubject(c.owner.Tenant, c.line, p.name), p.data, c.held
	p.sending.Go(func() error {
		return c.store.putPack(p.ctx, subject, encoder().EncodeAll(data, nil), c.holdSubject(), held)
	})
	p.name, p.data = rand.Uint64(), nil
	return nil
}

// putPack stores a pack only while a hold stands, so that none is left in a line that has been purged.
func (s *Store) putPack(ctx context.Context, subject string, data []byte, hold string, held uint64) error {
	for {
		_, err := s.publish(ctx, subject, data, jetstream.WithExpectLastSequenceForSubject(held, hold))
		if !errors.Is(err, errOvertaken) {
			return err
		}
		again, err := s.last(ctx, hold)
		if err != nil {
			return err
		} else if again == nil {
			return ErrReleased
		}
		held = again.Sequence
	}
}
