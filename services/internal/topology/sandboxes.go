package topology

import "github.com/nats-io/nats.go/jetstream"

// SandboxesStream has a record of each snapshot, of each run that has started from one, and of each
// sandbox for direct use. The sandbox-broker writes it.
//
// It is not a bucket, where a deletion would leave a marker that hides a workflow's latest snapshot.
const SandboxesStream = "SANDBOXES"

const sandboxesPrefix = "runmesh.sandboxes."

func sandboxes() jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: SandboxesStream, Subjects: []string{sandboxesPrefix + ">"}, Discard: jetstream.DiscardNew, AllowRollup: true}
}

// SnapshotSubject holds one snapshot's record. The version is a digest of the label, which may be any text.
func SnapshotSubject(tenant, workflow, version, id string) string {
	return sandboxesPrefix + "snapshot." + tenant + "." + workflow + "." + version + "." + id
}

// OriginSubject holds a copy of the record of the snapshot that a run's sandboxes start from.
func OriginSubject(tenant, run string) string {
	return sandboxesPrefix + "origin." + tenant + "." + run
}

// RetiredSubject holds the record of a deleted snapshot whose files a provider still keeps, given the
// digest of its name for them.
func RetiredSubject(tenant, state string) string {
	return sandboxesPrefix + "retired." + tenant + "." + state
}

// DirectSubject holds the record of one sandbox for direct use.
func DirectSubject(tenant, id string) string {
	return sandboxesPrefix + "direct." + tenant + "." + id
}

// KilledSubject is where a broker hears that another has killed one of its direct sandboxes, outside every stream.
func KilledSubject(broker string) string {
	return "runmesh.brokers." + broker + ".killed"
}
