package topology

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
)

// A run that is still going where a backup's journal ends may be deleted before the backup has its
// files. So a backup listens on a subject, for as long as its connection lasts, and erasing waits.
const (
	backupSubject  = "runmesh.backup"
	backupPatience = 5 * time.Second
)

// HoldErasure keeps the data of runs that are deleted from now on, until release is called.
func HoldErasure(conn *nats.Conn) (release func(), err error) {
	listening, err := conn.Subscribe(backupSubject, func(asked *nats.Msg) { _ = asked.Respond(nil) })
	if err == nil {
		err = conn.Flush()
	}
	if err != nil {
		return nil, fmt.Errorf("holding deletions back: %w", err)
	}
	return func() { _ = listening.Unsubscribe() }, nil
}

// AwaitBackup returns nil once the data of a run that was deleted before the call may be erased.
func AwaitBackup(ctx context.Context, conn *nats.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, backupPatience)
	defer cancel()
	for {
		_, err := conn.RequestWithContext(ctx, backupSubject, nil)
		if errors.Is(err, nats.ErrNoResponders) {
			return nil
		} else if err != nil {
			return fmt.Errorf("waiting for a backup to end: %w", err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
