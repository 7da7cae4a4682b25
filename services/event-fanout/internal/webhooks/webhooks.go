// Package webhooks sends events to tenants' endpoints, through the sandbox-broker, and serves
// runmesh.webhook.v1.WebhookService.
//
// A webhook is one record: a cursor in the journal, and a lane for each run that has events to send. Events
// are read from the journal for each attempt, so none is kept here. The record names the event-fanout that
// delivers it, and each save is a compare-and-set. Two that both think they own it, for a moment, each go
// on from a saved record in order, and so can only repeat events.
package webhooks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	storedv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/webhook/v1"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/node"
	"github.com/runmesh/runmesh/services/internal/topology"
)

const (
	// lookInterval is how soon a webhook is taken up again after a crash or a failure.
	lookInterval = 3 * time.Second
	// ownerPatience is how long an owner has to say that it lives.
	ownerPatience = 2 * time.Second
)

// Dispatcher delivers the webhooks that no other event-fanout does.
type Dispatcher struct {
	node   *node.Node
	store  *store
	sender *sender
	id     string

	couriers sync.WaitGroup
	mu       sync.Mutex
	// running has what ends each courier.
	running map[key]context.CancelFunc
}

// Open binds to the WEBHOOKS stream.
func Open(ctx context.Context, n *node.Node, runs *journal.Journal, broker brokerv1.DeliveryServiceClient) (*Dispatcher, error) {
	stream, err := n.JetStream.Stream(ctx, topology.WebhooksStream)
	if err != nil {
		return nil, fmt.Errorf("opening the webhooks: %w", err)
	}
	return &Dispatcher{
		node: n, id: rand.Text(), running: map[key]context.CancelFunc{},
		store:  &store{n.JetStream, stream, n.Config.Webhooks.MaxFailures},
		sender: &sender{runs, runs.Scanner(), n.Redactor(), broker, n.Keys.ServiceToken(), time.Duration(n.Config.Webhooks.Timeout)},
	}, nil
}

// Run delivers until ctx ends. Attempts in flight may then finish until draining does.
func (d *Dispatcher) Run(ctx, draining context.Context) {
	var alive *nats.Subscription
	d.node.KeepRunning(ctx, "delivering webhooks", func(ctx context.Context) (err error) {
		if alive == nil {
			if alive, err = d.conn().Subscribe(topology.FanoutSubject(d.id), func(asked *nats.Msg) { _ = asked.Respond(nil) }); err != nil {
				return err
			}
		}
		return d.watch(ctx, draining)
	})
	d.couriers.Wait()
	_ = alive.Unsubscribe()
	d.announce()
}

func (d *Dispatcher) conn() *nats.Conn { return d.node.JetStream.Conn() }

// announce has every event-fanout look at once. One that does not hear it looks soon anyway.
func (d *Dispatcher) announce() {
	_ = d.conn().Publish(topology.WebhooksChangedSubject, nil)
}

func (d *Dispatcher) watch(ctx, draining context.Context) error {
	changed := make(chan struct{}, 1)
	changes, err := d.conn().Subscribe(topology.WebhooksChangedSubject, func(*nats.Msg) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return err
	}
	defer func() { _ = changes.Unsubscribe() }()
	for ticks := time.Tick(lookInterval); ; {
		if err := d.look(ctx, draining); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ticks:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// look ends the couriers of webhooks that are gone, and takes up those that have no living owner.
func (d *Dispatcher) look(ctx, draining context.Context) error {
	records, err := d.store.list(ctx, "*")
	if err != nil {
		return err
	}
	taken := map[string]bool{"": false, d.id: false}
	for _, r := range d.keepOnly(records) {
		owner := r.GetOwner()
		if _, known := taken[owner]; !known {
			taken[owner] = d.answers(ctx, owner)
		}
		if taken[owner] {
			continue
		}
		r.Owner = d.id
		if err := d.store.save(ctx, r); err == nil {
			d.start(ctx, draining, r)
		} else if !errors.Is(err, errChanged) {
			return err
		}
	}
	return nil
}

// keepOnly ends the couriers that have none of the records, and returns the records that could use one.
func (d *Dispatcher) keepOnly(records []*record) (idle []*record) {
	d.mu.Lock()
	defer d.mu.Unlock()
	exists := map[key]bool{}
	for _, r := range records {
		if exists[r.key()] = true; d.running[r.key()] == nil && !r.disabled() {
			idle = append(idle, r)
		}
	}
	for hook, end := range d.running {
		if !exists[hook] {
			end()
		}
	}
	return idle
}

func (d *Dispatcher) answers(ctx context.Context, owner string) bool {
	ctx, cancel := context.WithTimeout(ctx, ownerPatience)
	defer cancel()
	_, err := d.conn().RequestWithContext(ctx, topology.FanoutSubject(owner), nil)
	return err == nil
}

func (d *Dispatcher) start(ctx, draining context.Context, r *record) {
	if r.Lanes == nil {
		r.Lanes = map[string]*storedv1.Lane{}
	}
	settings := d.node.Config.Webhooks
	c := &courier{
		target: targetOf(r.GetTenant(), r.GetWebhook()), store: d.store, sender: d.sender, config: settings,
		log:    d.node.Log.With("tenant", r.GetTenant(), "webhook", r.GetWebhook().GetId()),
		record: r, busy: map[string]bool{}, turns: make(chan *turn, min(settings.Concurrency, mostLanes)),
	}
	delivering, end := context.WithCancel(draining)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running[c.key] = end
	d.couriers.Go(func() {
		defer end()
		if err := c.run(delivering, ctx.Done()); err != nil && ctx.Err() == nil {
			d.afterFailure(ctx, c, err)
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.running, c.key)
	})
}

func (d *Dispatcher) afterFailure(ctx context.Context, c *courier, failure error) {
	if _, err := d.store.get(ctx, c.key); status.Code(err) == codes.NotFound {
		// An event may have been given up on just after the deletion.
		_ = d.store.dropFailures(ctx, c.key, "*", "*")
	} else if !errors.Is(failure, errChanged) {
		c.log.WarnContext(ctx, "a webhook has stopped, and will go on shortly", "error", failure)
	}
}
