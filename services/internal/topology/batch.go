package topology

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// A server that syncs every write does so for each message, and about six times for an atomic batch of any size.
const (
	// WorthABatch is the least count of messages that are faster in one.
	WorthABatch = 8
	// BatchMessages is the most that NATS takes by default.
	BatchMessages = 1000
	// BatchBytes keeps other writers from waiting long.
	BatchBytes = 4 << 20

	// BatchHeader has the id of the batch in which a message was stored.
	BatchHeader  = "Nats-Batch-Id"
	batchTimeout = 5 * time.Second
)

// PublishBatch stores all the messages, one after the other, or none. It returns the sequence of the first.
// Each must have a header, which this adds to.
func PublishBatch(ctx context.Context, conn *nats.Conn, messages []*nats.Msg) (first uint64, err error) {
	id, last := []string{nuid.Next()}, len(messages)-1
	for i, m := range messages {
		m.Header[BatchHeader], m.Header["Nats-Batch-Sequence"] = id, []string{strconv.Itoa(i + 1)}
		if i < last {
			if err := conn.PublishMsg(m); err != nil {
				return 0, err
			}
		}
	}
	messages[last].Header.Set("Nats-Batch-Commit", "1")
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	reply, err := conn.RequestMsgWithContext(ctx, messages[last])
	if err != nil {
		return 0, err
	}
	var answer struct {
		Sequence uint64              `json:"seq"`
		Error    *jetstream.APIError `json:"error"`
	}
	if err := json.Unmarshal(reply.Data, &answer); err != nil {
		return 0, err
	} else if answer.Error != nil {
		return 0, answer.Error
	}
	return answer.Sequence - uint64(last), nil
}
