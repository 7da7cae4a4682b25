package topology

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
)

// Format is the version of all that this build stores, in NATS, in data folders and in backups, and the
// newest that it opens. It rises with any change that an older build would misread.
const Format = 1

// The keys of JOURNAL's metadata.
const (
	// JournalIDKey tells this journal from any other, so that what was derived from another is never taken for its own.
	JournalIDKey = "runmesh.id"
	// RestoredKey has the id of the journal whose backup this one began as.
	RestoredKey = "runmesh.restored_from"
	// MeshKey has the DID that the schedulers' secret gives.
	MeshKey   = "runmesh.mesh"
	formatKey = "runmesh.format"
)

// RestoringStream exists from the start of a restore to its end.
const RestoringStream = "RESTORING"

// ErrUntouched ends each refusal of stored data.
var ErrUntouched = errors.New("nothing was changed")

// CheckFormat refuses a version that this build cannot open, as written by whatever stored it.
func CheckFormat(what, version string) error {
	switch found, err := strconv.Atoi(version); {
	case err != nil || found < 1:
		return fmt.Errorf("%s gives its format as %.40q, which is no version; %w", what, version, ErrUntouched)
	case found > Format:
		return fmt.Errorf("%s has format %d, and this runmesh knows only up to %d, so use a newer one; %w", what, found, Format, ErrUntouched)
	default:
		return nil
	}
}

// Find returns a stream, or nil if there is none of that name.
func Find(ctx context.Context, js jetstream.JetStream, name string) (stream jetstream.Stream, err error) {
	err = OnceFormed(ctx, js.Conn(), func(ctx context.Context) (err error) {
		stream, err = js.Stream(ctx, name)
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("looking for the stream %s: %w", name, err)
	}
	return stream, nil
}

// CheckStored refuses data that this build must not touch.
func CheckStored(ctx context.Context, js jetstream.JetStream) error {
	if restoring, err := Find(ctx, js, RestoringStream); err != nil {
		return err
	} else if restoring != nil {
		return fmt.Errorf("a restore has not finished, so wait for it or run `runmesh restore` again; %w", ErrUntouched)
	}
	journal, err := Find(ctx, js, JournalStream)
	if journal == nil {
		return err
	}
	if version, marked := journal.CachedInfo().Config.Metadata[formatKey]; marked {
		return CheckFormat("the data in NATS", version)
	}
	return nil
}

// Mark gives a key of JOURNAL's metadata a value, unless it has that.
func Mark(ctx context.Context, js jetstream.JetStream, key, value string) error {
	return OnceFormed(ctx, js.Conn(), func(ctx context.Context) error {
		return amend(ctx, js, JournalStream, func(config *jetstream.StreamConfig) { config.Metadata[key] = value })
	})
}
