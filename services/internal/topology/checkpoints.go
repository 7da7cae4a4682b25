package topology

import "github.com/nats-io/nats.go/jetstream"

// CheckpointsStream holds sandboxes' files, and who needs them. The sandbox-broker writes it.
//
// It is not a bucket, where each object would cost a second synced write, and where no write could
// depend on a hold.
const CheckpointsStream = "CHECKPOINTS"

const checkpointsPrefix = "runmesh.checkpoints."

// checkpoints allows direct gets for the sake of packs, which never change. Messages on one
// subject say the same and are purged together, so none needs to Replace another.
func checkpoints() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: CheckpointsStream, Subjects: []string{checkpointsPrefix + ">"}, Discard: jetstream.DiscardNew, AllowDirect: true,
	}
}

// PackSubject holds one pack of a line of checkpoints.
func PackSubject(tenant, line, pack string) string {
	return checkpointsPrefix + "pack." + tenant + "." + line + "." + pack
}

// HoldSubject has a message for as long as a holder needs a line.
func HoldSubject(tenant, line, holder string) string {
	return checkpointsPrefix + "hold." + tenant + "." + line + "." + holder
}

// ClaimSubject leads from a holder to each line that it may have a hold on.
func ClaimSubject(tenant, holder, line string) string {
	return checkpointsPrefix + "claim." + tenant + "." + holder + "." + line
}

// DoomSubject has a message while a line is being purged.
func DoomSubject(tenant, line string) string {
	return checkpointsPrefix + "doom." + tenant + "." + line
}
