// Package subscribers makes the consumers that NATS subscribers ask for.
package subscribers

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/topology"
)

const createTimeout = 5 * time.Second

// Serve answers until the subscription ends. A subscriber's permissions hold a request's subject to
// its own consumer and tenant, and JetStream holds the body's name and filter to that subject.
func Serve(conn *nats.Conn) (*nats.Subscription, error) {
	return conn.QueueSubscribe(topology.ConsumerRequest+">", "event-fanout", func(request *nats.Msg) {
		_ = request.Respond(create(conn, request))
	})
}

func create(conn *nats.Conn, request *nats.Msg) []byte {
	// The body is written anew from these fields, so that what only servers should ask for, such as a
	// consumer that no limit counts, is left behind.
	var body struct {
		Stream string                   `json:"stream_name"`
		Config jetstream.ConsumerConfig `json:"config"`
		Action string                   `json:"action,omitempty"`
	}
	if err := json.Unmarshal(request.Data, &body); err != nil {
		return refusal(http.StatusBadRequest, "the consumer's config cannot be read: "+err.Error())
	}
	// JetStream would deliver to that subject in the mesh's account, where the journal listens.
	if body.Config.DeliverSubject != "" {
		return refusal(http.StatusBadRequest, "a subscriber's consumer must be a pull consumer; leave deliver_subject out")
	}
	data, err := json.Marshal(body)
	if err != nil {
		return refusal(http.StatusBadRequest, err.Error())
	}
	reply, err := conn.Request(topology.ConsumerCreate+strings.TrimPrefix(request.Subject, topology.ConsumerRequest), data, createTimeout)
	if err != nil {
		return refusal(http.StatusServiceUnavailable, "JetStream did not answer: "+err.Error())
	}
	return reply.Data
}

// refusal is in JetStream's own form, which every NATS client reads.
func refusal(code int, why string) []byte {
	data, _ := json.Marshal(map[string]any{
		"type":  "io.nats.jetstream.api.v1.consumer_create_response",
		"error": jetstream.APIError{Code: code, ErrorCode: jetstream.JSErrCodeBadRequest, Description: why},
	})
	return data
}
