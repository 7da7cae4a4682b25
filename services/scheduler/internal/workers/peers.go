package workers

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// AnswerPeers lets other schedulers reach the workers of this one, until ctx ends. A run's owner
// need not be the scheduler that its worker is connected to.
func (h *Hub) AnswerPeers(ctx context.Context) error {
	for subject, answer := range map[string]func(assignment, *nats.Msg){
		topology.WorkerHeardSubject:   h.answerHeard,
		topology.WorkerReleaseSubject: func(to assignment, _ *nats.Msg) { h.releaseHere(to) },
	} {
		subscription, err := h.nats.Subscribe(subject, func(message *nats.Msg) {
			var to assignment
			if json.Unmarshal(message.Data, &to) == nil {
				answer(to, message)
			}
		})
		if err != nil {
			return err
		}
		defer func() { _ = subscription.Unsubscribe() }()
	}
	<-ctx.Done()
	return nil
}

// answerHeard gives the length of the worker's silence, so that the two clocks need not agree.
func (h *Hub) answerHeard(to assignment, question *nats.Msg) {
	if s, _ := h.find(to.Worker); s != nil && s.held(to.Attempt) != nil {
		if silence := time.Since(s.lastHeard()); silence < h.HeartbeatTimeout {
			_ = question.Respond([]byte(silence.String()))
		}
	}
}

// askPeers returns when any scheduler last heard from the worker that holds an attempt, if one has
// within the time-out. While NATS is away nothing is known, so the worker gets the benefit of the doubt.
func (h *Hub) askPeers(ctx context.Context, to assignment) (heard time.Time, alive bool) {
	ctx, cancel := context.WithTimeout(ctx, h.heartbeatInterval())
	defer cancel()
	if answer, err := h.nats.RequestWithContext(ctx, topology.WorkerHeardSubject, []byte(jsontext.Of(to))); err == nil {
		silence, _ := time.ParseDuration(string(answer.Data))
		return time.Now().Add(-silence), true
	}
	if h.nats.FlushTimeout(h.heartbeatInterval()) != nil {
		return time.Now(), true
	}
	return time.Time{}, false
}

// tellPeers passes a release on. If it is lost, the call runs to its end and its result is dropped.
func (h *Hub) tellPeers(to assignment) {
	_ = h.nats.Publish(topology.WorkerReleaseSubject, []byte(jsontext.Of(to)))
}
