package natsd

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/access"
	"github.com/runmesh/runmesh/services/internal/apikey"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// recheck is how often the keys of connected subscribers are looked at again, and how long a look may take.
const recheck = time.Second

// door admits the services, and subscribers with their narrow rights for as long as their keys stand.
type door struct {
	keys *auth.Keyring
	life context.Context
	end  context.CancelFunc
	// opened is closed once the fields below it are set.
	opened      chan struct{}
	subscribers *server.Account
	gate        *access.Gate
	sweeping    sync.WaitGroup
}

func newDoor(keys *auth.Keyring) *door {
	life, end := context.WithCancel(context.Background())
	return &door{keys: keys, life: life, end: end, opened: make(chan struct{})}
}

// open lets subscribers in. It needs a server that has started.
func (d *door) open(embedded *server.Server, login nats.Option) (err error) {
	if d.subscribers, err = addSubscribersAccount(embedded); err != nil {
		return fmt.Errorf("making the NATS account of subscribers: %w", err)
	}
	conn, err := nats.Connect("", nats.InProcessServer(embedded), login, nats.NoReconnect())
	if err != nil {
		return fmt.Errorf("connecting to NATS to read API keys: %w", err)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return err
	}
	d.gate = &access.Gate{Keyring: d.keys, Keys: apikey.New(js)}
	close(d.opened)
	d.sweeping.Go(func() {
		defer conn.Close()
		for ticks := time.Tick(recheck); ; {
			select {
			case <-ticks:
				d.sweep(embedded)
			case <-d.life.Done():
				return
			}
		}
	})
	return nil
}

func (d *door) close() {
	d.end()
	d.sweeping.Wait()
}

// Check implements server.Authentication.
func (d *door) Check(client server.ClientAuthentication) bool {
	user, password := client.GetOpts().Username, client.GetOpts().Password
	subscriber, ok := topology.ParseSubscriber(user)
	if !ok {
		return user == meshUser && auth.Equal(password, d.keys.NATSPassword(user))
	}
	if !auth.Equal(password, d.keys.SubscriberPassword(user, subscriber.KeyID)) {
		return false
	}
	// One that comes back while the server starts waits, since clients give up after two refusals.
	select {
	case <-d.opened:
	case <-d.life.Done():
		return false
	}
	if d.stands(subscriber) != nil {
		return false
	}
	client.RegisterUser(&server.User{Username: user, Account: d.subscribers, Permissions: &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: subscriber.AllowPublish()},
		Subscribe: &server.SubjectPermission{Allow: subscriber.AllowSubscribe()},
	}})
	return true
}

func (d *door) stands(subscriber topology.Subscriber) error {
	if subscriber.KeyID == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(d.life, recheck)
	defer cancel()
	return d.gate.Stands(ctx, subscriber.Tenant, subscriber.KeyID)
}

// sweep drops the subscribers whose keys have ended. A key that cannot be read is left to the next.
func (d *door) sweep(embedded *server.Server) {
	if d.subscribers.NumLocalConnections() == 0 {
		return
	}
	connected, err := embedded.Connz(&server.ConnzOptions{Account: subscribersAccount, Username: true, Limit: math.MaxInt32})
	if err != nil {
		return
	}
	ended := map[string]bool{}
	for _, conn := range connected.Conns {
		subscriber, _ := topology.ParseSubscriber(conn.AuthorizedUser)
		if _, known := ended[subscriber.KeyID]; !known {
			ended[subscriber.KeyID] = status.Code(d.stands(subscriber)) == codes.Unauthenticated
		}
		if ended[subscriber.KeyID] {
			_ = embedded.DisconnectClientByID(conn.Cid)
		}
	}
}
