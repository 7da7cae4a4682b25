package backup

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	backupv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/backup/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// Restore puts a backup into a NATS that has no data of a mesh's, in so many replicas as
// config.Cluster counts them. It calls settle once all is there. No service starts until that has
// succeeded, and a restore that was cut off can be made again.
func (f *File) Restore(ctx context.Context, js jetstream.JetStream, replicas int, settle func() error) error {
	if err := f.clear(ctx, js, replicas); err != nil {
		return err
	}
	// The journal becomes another, so that no index or sandbox that went further is taken for its own.
	was, is := f.journal().Config.Metadata[topology.JournalIDKey], rand.Text()
	for _, s := range f.Streams {
		config, adapt := topology.Replicated(s.Config, js.Conn(), replicas), func(*backupv1.Message) {}
		switch config.Name {
		case topology.JournalStream:
			config.Metadata = maps.Clone(config.Metadata)
			config.Metadata[topology.JournalIDKey], config.Metadata[topology.RestoredKey] = is, was
			// The copy may end inside a batch, which NATS would try to finish.
			adapt = func(m *backupv1.Message) { m.Header = nil }
		case topology.EventsStream:
			adapt = func(m *backupv1.Message) { m.Header = bytes.Replace(m.GetHeader(), []byte(was), []byte(is), 1) }
		case topology.KeyValueStream(topology.CursorsBucket):
			adapt = func(m *backupv1.Message) { m.Data = bytes.Replace(m.GetData(), []byte(was), []byte(is), 1) }
		}
		err := f.upload(ctx, js.Conn(), s, config, adapt)
		for tries := 1; tries < uploadTries && cutOff(ctx, err); tries++ {
			if err = remove(ctx, js, config.Name); err == nil {
				err = f.upload(ctx, js.Conn(), s, config, adapt)
			}
		}
		if err != nil {
			return fmt.Errorf("restoring the stream %s: %w", config.Name, err)
		}
	}
	for _, s := range f.Streams {
		if err := awaitReplicas(ctx, js, s); err != nil {
			return fmt.Errorf("replicating the stream %s: %w", s.Config.Name, err)
		}
	}
	if err := settle(); err != nil {
		return err
	}
	return remove(ctx, js, topology.RestoringStream)
}

const uploadTries = 3

// cutOff reports whether NATS dropped an upload, as it does during an election or after a pause.
func cutOff(ctx context.Context, err error) bool {
	return ctx.Err() == nil && (errors.Is(err, nats.ErrNoResponders) || errors.Is(err, context.DeadlineExceeded))
}

func remove(ctx context.Context, js jetstream.JetStream, stream string) error {
	err := topology.OnceFormed(ctx, js.Conn(), func(ctx context.Context) error { return js.DeleteStream(ctx, stream) })
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("deleting the stream %s: %w", stream, err)
	}
	return nil
}

// clear marks the NATS as being restored, and removes streams that are empty or are a broken restore's.
func (f *File) clear(ctx context.Context, js jetstream.JetStream, replicas int) error {
	if name, running := topology.Running(js.Conn()); running {
		return fmt.Errorf("%s is connected to this NATS; stop every service before a restore", cmp.Or(name, "a service"))
	}
	broken, err := topology.Find(ctx, js, topology.RestoringStream)
	if err != nil {
		return err
	}
	var found []string
	for _, s := range f.Streams {
		switch stream, err := topology.Find(ctx, js, s.Config.Name); {
		case err != nil:
			return err
		case stream == nil:
		case broken == nil && stream.CachedInfo().State.Msgs > 0:
			return fmt.Errorf("there is a mesh here already, with data in %s, so restore into an empty NATS or a new data folder; %w", s.Config.Name, topology.ErrUntouched)
		default:
			found = append(found, s.Config.Name)
		}
	}
	mark := topology.Replicated(jetstream.StreamConfig{Name: topology.RestoringStream}, js.Conn(), replicas)
	if err := topology.OnceFormed(ctx, js.Conn(), func(ctx context.Context) error {
		_, err := js.CreateOrUpdateStream(ctx, mark)
		return err
	}); err != nil {
		return fmt.Errorf("beginning the restore: %w", err)
	}
	for _, name := range found {
		if err := remove(ctx, js, name); err != nil {
			return err
		}
	}
	return nil
}

// awaitReplicas returns once every server has a stream, with its consumers. One server takes the upload.
func awaitReplicas(ctx context.Context, js jetstream.JetStream, s *Stream) error {
	for {
		stream, err := topology.Find(ctx, js, s.Config.Name)
		if stream == nil {
			return cmp.Or(err, error(jetstream.ErrStreamNotFound))
		}
		if info := stream.CachedInfo(); replicated(info) && info.State.Consumers >= len(s.Consumers) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func replicated(info *jetstream.StreamInfo) bool {
	group := info.Cluster
	return info.Config.Replicas <= 1 || group != nil && group.Leader != "" && len(group.Replicas) >= info.Config.Replicas-1 &&
		!slices.ContainsFunc(group.Replicas, func(peer *jetstream.PeerInfo) bool { return !peer.Current })
}
