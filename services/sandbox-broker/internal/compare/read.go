package compare

import (
	"bytes"
	"context"
	"maps"
	"slices"

	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/checkpoint"
)

// Read passes the files to send in pieces, in the order of their paths. Only a file's first piece describes it.
func (v View) Read(ctx context.Context, send func(*historyv1.StateFile, []byte) error) error {
	for _, name := range slices.SortedFunc(maps.Keys(v.files), checkpoint.ComparePaths) {
		to := &pieces{v.show(name), send}
		err := v.reader.Copy(ctx, to, v.files[name])
		if err == nil && to.unsent != nil {
			err = send(to.unsent, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// pieces makes a piece of each write, which is a chunk at most.
type pieces struct {
	unsent *historyv1.StateFile
	send   func(*historyv1.StateFile, []byte) error
}

func (p *pieces) Write(data []byte) (int, error) {
	file := p.unsent
	p.unsent = nil
	return len(data), p.send(file, bytes.Clone(data))
}
