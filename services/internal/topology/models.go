package topology

import (
	"cmp"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/runmesh/runmesh/services/internal/config"
)

// The model-gateway writes both of these.
const (
	// LedgerBucket is the key-value store of what budgets and providers' limits have in use.
	LedgerBucket = "runmesh-ledger"
	// CallsStream holds the records of model calls.
	CallsStream = "CALLS"
)

const callsPrefix = "runmesh.calls."

// CallsSubject holds the records of a run's model calls, or with no run those made from outside.
func CallsSubject(tenant, run string) string {
	return callsPrefix + tenant + "." + cmp.Or(run, "outside")
}

// GatewaySubject is where a model-gateway answers for as long as it lives.
func GatewaySubject(id string) string {
	return "runmesh.gateways." + id
}

// ledger has a limit only because a bucket must. The accounts that get purged are written with
// Replace, and stay under it.
func ledger() jetstream.StreamConfig {
	bucket := keyValue(LedgerBucket)
	bucket.MaxMsgsPerSubject = 8
	return bucket
}

// LedgerSubject holds a key of LedgerBucket.
func LedgerSubject(key string) string {
	return "$KV." + LedgerBucket + "." + key
}

// calls is not synced, so that a record costs the journal no turn at the disk. Nothing is decided
// by it: runs have their events, and budgets their ledger.
func calls(bounds config.Events) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        CallsStream,
		Subjects:    []string{callsPrefix + ">"},
		MaxAge:      time.Duration(bounds.MaxAge),
		MaxMsgs:     bounds.MaxCount,
		Duplicates:  time.Second,
		PersistMode: jetstream.AsyncPersistMode,
	}
}
