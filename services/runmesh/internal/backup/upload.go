package backup

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats-server/v2/server/archive"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	backupv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/backup/v1"
)

const (
	chunkSize      = 128 << 10
	requestTimeout = 2 * time.Minute
	// openTimeout is short, since a cluster with no leader does not answer at all.
	openTimeout = 20 * time.Second
	// spreading is how long NATS waits for a chunk, before it gives a restore up.
	spreading = 5 * time.Second
)

// upload hands NATS a stream as one of its own snapshots, which is the only way to choose the sequences.
func (f *File) upload(ctx context.Context, conn *nats.Conn, s *Stream, config jetstream.StreamConfig, adapt func(*backupv1.Message)) error {
	state := server.StreamState{FirstSeq: s.First, LastSeq: s.Last, Msgs: s.Messages, Bytes: s.Bytes, Consumers: len(s.Consumers)}
	if s.Messages == 0 && s.Last > 0 {
		state.FirstSeq = s.Last + 1
	}
	request, err := json.Marshal(map[string]any{"config": config, "state": state})
	if err != nil {
		return err
	}
	opening, opened := context.WithTimeout(ctx, openTimeout)
	defer opened()
	subject, err := (&inlet{opening, conn, "$JS.API.STREAM.RESTORE." + config.Name}).send(request)
	if err != nil {
		return err
	}
	to := &inlet{ctx, conn, subject}
	chunks := bufio.NewWriterSize(to, chunkSize)
	compressed := s2.NewWriter(chunks, s2.WriterConcurrency(1))
	out := snapshot{Writer: archive.NewWriter(compressed)}
	out.addJSON("state.json", state)
	for _, c := range s.Consumers {
		floor := server.SequencePair{Consumer: c.Floor.Consumer, Stream: c.Floor.Stream}
		out.addJSON("consumers/"+c.Config.Durable, map[string]any{"config": c.Config, "state": server.ConsumerState{Delivered: floor, AckFloor: floor}})
	}
	if err := f.each(s, func(m *backupv1.Message) error {
		adapt(m)
		out.add(m)
		return out.err
	}); err != nil {
		return err
	}
	// An empty entry ends the snapshot, and an empty chunk the upload.
	out.add(&backupv1.Message{})
	if err := cmp.Or(out.err, out.Close(), compressed.Close(), chunks.Flush()); err != nil {
		return err
	}
	_, err = to.send(nil)
	return err
}

// snapshot writes nothing after its first error.
type snapshot struct {
	*archive.Writer
	err error
}

func (s *snapshot) add(m *backupv1.Message) {
	if s.err == nil {
		s.err = s.WriteHeader(&archive.Header{
			Name: m.GetSubject(), Timestamp: m.GetTime(), Sequence: m.GetSequence(), HeaderSize: int64(len(m.GetHeader())), PayloadSize: int64(len(m.GetData())),
		})
	}
	if s.err == nil {
		_, s.err = s.Write(append(m.GetHeader(), m.GetData()...))
	}
}

func (s *snapshot) addJSON(name string, value any) {
	data, err := json.Marshal(value)
	s.err = cmp.Or(s.err, err)
	s.add(&backupv1.Message{Subject: name, Time: time.Now().UnixNano(), Data: data})
}

// inlet sends requests to a subject, each once the one before is answered.
type inlet struct {
	ctx     context.Context
	conn    *nats.Conn
	subject string
}

func (i *inlet) Write(data []byte) (int, error) {
	for sent := 0; sent < len(data); sent += chunkSize {
		if _, err := i.send(data[sent:min(len(data), sent+chunkSize)]); err != nil {
			return sent, err
		}
	}
	return len(data), nil
}

// send returns the subject for chunks, if the answer has one.
func (i *inlet) send(data []byte) (string, error) {
	ctx, cancel := context.WithTimeout(i.ctx, requestTimeout)
	defer cancel()
	reply, err := i.conn.RequestWithContext(ctx, i.subject, data)
	// In a cluster, the answer that names a subject can outrun the news that a server listens on it.
	for end := time.Now().Add(spreading); errors.Is(err, nats.ErrNoResponders) && time.Now().Before(end); {
		time.Sleep(20 * time.Millisecond)
		reply, err = i.conn.RequestWithContext(ctx, i.subject, data)
	}
	if err != nil || len(reply.Data) == 0 {
		return "", err
	}
	var answer server.JSApiStreamRestoreResponse
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return "", err
	}
	return answer.DeliverSubject, answer.ToError()
}
