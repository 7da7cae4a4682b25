package conversation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	"github.com/runmesh/runmesh/services/internal/blob"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// partSize stays under NATS's default payload limit.
const partSize = 512 << 10

var errIncomplete = errors.New("the parts are not those that the head names")

// partsPrefix is what the subjects of a head's parts have before their index.
func (h head) partsPrefix(name Name) string {
	return fmt.Sprintf("%s.%d.%s.", name.subject(), h.Version, h.Digest)
}

// writeParts returns the head that names them.
func (s *Store) writeParts(ctx context.Context, name Name, history machine.History) (head, error) {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(&eventv1.AgentRecalled{Messages: history.Messages})
	if err != nil {
		return head{}, err
	}
	next := head{Version: history.Version, Digest: blob.Digest(data)}
	for part := range slices.Chunk(data, partSize) {
		if _, err := topology.Replace(ctx, s.js, next.partsPrefix(name)+strconv.Itoa(next.Parts), part); err != nil {
			return head{}, fmt.Errorf("storing a conversation: %w", err)
		}
		next.Parts++
	}
	return next, nil
}

func (s *Store) readParts(ctx context.Context, name Name, h head) ([]*modelv1.Message, error) {
	var data []byte
	for i := range h.Parts {
		part, err := s.stream.GetLastMsgForSubject(ctx, h.partsPrefix(name)+strconv.Itoa(i))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil, errIncomplete
		} else if err != nil {
			return nil, fmt.Errorf("reading a conversation: %w", err)
		}
		data = append(data, part.Data...)
	}
	var content eventv1.AgentRecalled
	if h.Parts > 0 && blob.Digest(data) != h.Digest || proto.Unmarshal(data, &content) != nil {
		return nil, errIncomplete
	}
	return content.GetMessages(), nil
}

// sweep removes the parts of replaced versions, and of writers that lost or died. Those of a version
// after the head's may be on their way in, and stay.
func (s *Store) sweep(ctx context.Context, name Name) error {
	current, err := s.head(ctx, name)
	if err != nil {
		return err
	}
	below := name.subject() + "."
	subjects, err := s.subjects(ctx, below+">")
	if err != nil {
		return fmt.Errorf("listing a conversation's old versions: %w", err)
	}
	stale := map[string]bool{}
	for subject := range subjects {
		number, _, _ := strings.Cut(strings.TrimPrefix(subject, below), ".")
		version, _ := strconv.ParseInt(number, 10, 64)
		if prefix := subject[:strings.LastIndexByte(subject, '.')+1]; version <= current.Version && prefix != current.partsPrefix(name) {
			stale[prefix] = true
		}
	}
	for prefix := range stale {
		if err := s.stream.Purge(ctx, jetstream.WithPurgeSubject(prefix+"*")); err != nil {
			return fmt.Errorf("removing a conversation's old version: %w", err)
		}
	}
	return nil
}

func (s *Store) subjects(ctx context.Context, filter string) (map[string]uint64, error) {
	// A handle of its own, because Info on a shared one races with its other users.
	stream, err := s.js.Stream(ctx, topology.ConversationsStream)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}
