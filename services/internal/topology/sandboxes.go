package topology

import "github.com/nats-io/nats.go/jetstream"

// SandboxesStream has a record of each snapshot and of each sandbox for direct use. The
// sandbox-broker writes it.
//
// It is not a bucket, where a deletion would leave a marker that hides a workflow's latest snapshot.
const SandboxesStream = "SANDBOXES"

const sandboxesPrefix = "runmesh.sandboxes."

func sandboxes() jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: SandboxesStream, Subjects: []string{sandboxesPrefix + ">"}, MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew}
}

// SnapshotSubject holds one snapshot's record. The version is a digest of the label, which may be any text.
func SnapshotSubject(tenant, workflow, version, id string) string {
	return sandboxesPrefix + "snapshot." + tenant + "." + workflow + "." + version + "." + id
}

// DirectSubject holds the record of one sandbox for direct use.
func DirectSubject(tenant, id string) string {
	return sandboxesPrefix + "direct." + tenant + "." + id
}
