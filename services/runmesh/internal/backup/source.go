package backup

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/encoding/protodelim"

	backupv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/backup/v1"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	// worthAConsumer is how many messages are faster read through one than one by one.
	worthAConsumer = 100
	patience       = 2 * time.Second
	// chase is how long a copy follows what was stored after it began.
	chase = time.Minute
)

// source is a stream that is being copied.
type source struct {
	*Stream
	conn   *nats.Conn
	stream jetstream.Stream
	read   bool
}

// copyTo writes the messages after Last, up to at least the stream's end as it is now.
func (s *source) copyTo(ctx context.Context, part io.Writer) error {
	info, err := s.stream.Info(ctx)
	if err != nil {
		return err
	}
	end := info.State.LastSeq
	if s.read = true; end > s.Last+worthAConsumer && info.State.Msgs > worthAConsumer && s.Config.Retention == jetstream.LimitsPolicy {
		if err := s.consume(ctx, part, end); err != nil {
			return err
		}
	}
	// Where a message replaces another, the one that counts may be past that end by now.
	replaces := s.Config.AllowRollup || s.Config.MaxMsgsPerSubject > 0
	for deadline := time.Now().Add(chase); s.Last < end || replaces; {
		if s.Last < end {
			deadline = time.Now().Add(chase)
		} else if time.Now().After(deadline) {
			return errors.New("it is written faster than it can be read from here; take the backup nearer to NATS")
		}
		m, err := s.next(ctx)
		if m != nil {
			err = s.write(part, m)
		}
		if err != nil {
			return err
		} else if m == nil {
			break
		}
	}
	s.Last = max(s.Last, end)
	return nil
}

// next returns the first message after Last, or nil. It asks the leader, where nats.go might ask any replica.
func (s *source) next(ctx context.Context) (*backupv1.Message, error) {
	var answer server.JSApiMsgGetResponse
	if err := topology.OnceFormed(ctx, s.conn, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		reply, err := s.conn.RequestWithContext(ctx, "$JS.API.STREAM.MSG.GET."+s.Config.Name, fmt.Appendf(nil, `{"seq":%d,"next_by_subj":">"}`, s.Last+1))
		if err != nil {
			return err
		}
		return json.Unmarshal(reply.Data, &answer)
	}); err != nil {
		return nil, err
	}
	switch m := answer.Message; {
	case m != nil:
		return &backupv1.Message{Sequence: m.Sequence, Time: m.Time.UnixNano(), Subject: m.Subject, Header: m.Header, Data: m.Data}, nil
	case server.IsNatsErr(answer.ToError(), server.JSNoMessageFoundErr):
		return nil, nil
	default:
		return nil, answer.ToError()
	}
}

// consume may stop early, since the server that it reads from may be behind the leader.
func (s *source) consume(ctx context.Context, part io.Writer, end uint64) error {
	consumer, err := s.stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: s.Last + 1, InactiveThreshold: 30 * time.Second,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(16 << 20))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for more := true; more && s.Last < end && ctx.Err() == nil; {
		m, err := messages.Next(jetstream.NextMaxWait(patience))
		if errors.Is(err, nats.ErrTimeout) {
			return nil
		} else if err != nil {
			return err
		}
		about, err := m.Metadata()
		if err == nil {
			err = s.write(part, &backupv1.Message{Sequence: about.Sequence.Stream, Time: about.Timestamp.UnixNano(), Subject: m.Subject(), Header: encode(m.Headers()), Data: m.Data()})
		}
		if err != nil {
			return err
		}
		more = about.NumPending > 0
	}
	return ctx.Err()
}

func (s *source) write(part io.Writer, m *backupv1.Message) error {
	size, err := protodelim.MarshalTo(part, m)
	s.First, s.Last, s.Messages, s.Bytes = cmp.Or(s.First, m.GetSequence()), m.GetSequence(), s.Messages+1, s.Bytes+uint64(size)
	return err
}

func encode(header nats.Header) []byte {
	if len(header) == 0 {
		return nil
	}
	text := bytes.NewBufferString("NATS/1.0\r\n")
	for name, values := range header {
		for _, value := range values {
			text.WriteString(name + ": " + value + "\r\n")
		}
	}
	return append(text.Bytes(), "\r\n"...)
}

func (s *source) readConsumers(ctx context.Context) error {
	list := s.stream.ListConsumers(ctx)
	for info := range list.Info() {
		if info.Config.Durable != "" {
			s.Consumers = append(s.Consumers, Consumer{info.Config, info.AckFloor})
		}
	}
	if err := list.Err(); err != nil {
		return fmt.Errorf("listing the consumers of %s: %w", s.Config.Name, err)
	}
	return nil
}
