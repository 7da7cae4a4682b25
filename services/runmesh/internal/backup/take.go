package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/flate"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/topology"
)

var (
	// content is what commits refer to. It is stored before them, and erased only with their runs, which waits
	// for a backup's last rounds. So a copy that is brought up to date after the journal's has all that they need.
	content = []string{topology.ObjectStream(topology.BlobsBucket), topology.ObjectStream(topology.FilesBucket), topology.CheckpointsStream}
	// derived follows from commits. Its copy must not be ahead of the journal's, and catches up after a restore.
	derived = []string{
		topology.KeyValueStream(topology.CursorsBucket), topology.KeyValueStream(topology.TriggersBucket),
		topology.TimersStream, topology.QueuesStream, topology.WebhooksStream, topology.EventsStream,
	}
)

// Take writes a backup of a mesh, which may be running, and completes its manifest.
func Take(ctx context.Context, js jetstream.JetStream, to io.Writer, manifest *Manifest) error {
	t := &taking{zip: zip.NewWriter(to), sources: map[string]*source{}}
	t.zip.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.BestSpeed) })
	if err := t.open(ctx, js, manifest); err != nil {
		return err
	}
	// The first round takes long. The second leaves little for the third, in which the journal ends.
	bulk := append(slices.Clip(content), topology.JournalStream, topology.EventsStream)
	if err := t.copy(ctx, slices.Concat(bulk, bulk)...); err != nil {
		return err
	}
	release, err := topology.HoldErasure(js.Conn())
	if err != nil {
		return err
	}
	defer release()
	// What a commit led to is durable once its wake is acknowledged, so these are read before any of that.
	for _, s := range t.sources {
		if err := s.readConsumers(ctx); err != nil {
			return err
		}
	}
	// SLOTS is derived too, but a run that has been granted its slot does not ask again, so it comes last.
	if err := t.copy(ctx, slices.Concat(derived, content, []string{topology.SlotsStream})...); err != nil {
		return err
	}
	manifest.Time = time.Now().UTC()
	if err := t.copy(ctx, slices.Concat([]string{topology.JournalStream}, content)...); err != nil {
		return err
	}
	var rest []string
	for _, s := range manifest.Streams {
		if !t.sources[s.Config.Name].read {
			rest = append(rest, s.Config.Name)
		}
	}
	// The records of snapshots refer to content too.
	if err := t.copy(ctx, append(rest, content...)...); err != nil {
		return err
	}
	return t.finish(manifest)
}

type taking struct {
	zip     *zip.Writer
	sources map[string]*source
}

func (t *taking) open(ctx context.Context, js jetstream.JetStream, manifest *Manifest) error {
	if err := topology.CheckStored(ctx, js); err != nil {
		return err
	}
	for _, known := range topology.Streams(config.Events{}) {
		stream, err := topology.Find(ctx, js, known.Name)
		if err != nil {
			return err
		} else if stream == nil {
			return fmt.Errorf("there is no mesh to back up here: NATS has no stream %s", known.Name)
		}
		s := &source{conn: js.Conn(), stream: stream, Stream: &Stream{Config: stream.CachedInfo().Config}}
		t.sources[known.Name], manifest.Streams = s, append(manifest.Streams, s.Stream)
	}
	if mesh := t.sources[topology.JournalStream].Config.Metadata[topology.MeshKey]; mesh != "" && mesh != manifest.Mesh {
		return errors.New("RUNMESH_SECRET is not the one that this mesh runs with, and a restore would ask for the wrong one")
	}
	return nil
}

// copy adds a part for each stream, with what it has got since its last.
func (t *taking) copy(ctx context.Context, names ...string) error {
	for _, name := range names {
		s := t.sources[name]
		s.Parts = append(s.Parts, fmt.Sprintf("%s/%d", name, len(s.Parts)))
		part, err := t.create(s.Parts[len(s.Parts)-1])
		if err == nil {
			err = s.copyTo(ctx, part)
		}
		if err != nil {
			return fmt.Errorf("copying the stream %s: %w", name, err)
		}
	}
	return nil
}

func (t *taking) create(name string) (io.Writer, error) {
	return t.zip.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()})
}

func (t *taking) finish(manifest *Manifest) error {
	manifest.Format = topology.Format
	entry, err := t.create(manifestName)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(entry).Encode(manifest), t.zip.Close())
}
