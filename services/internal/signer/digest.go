package signer

import (
	"crypto/ed25519"

	"github.com/runmesh/runmesh/pkg/identity"
)

// Purpose is signed with a digest, so that no signature can pass for one of another kind.
type Purpose string

// The purposes.
const (
	// Sealing is for the hash of a run's last commit.
	Sealing Purpose = "runmesh seal v1\n"
	// Exporting is for a line of a run's record.
	Exporting Purpose = "runmesh export v1\n"
)

// SignDigest returns an Ed25519 signature.
func (k Key) SignDigest(purpose Purpose, digest []byte) []byte {
	return ed25519.Sign(k.private, append([]byte(purpose), digest...))
}

// Seal signs the end of a run's hash chain.
func (k Key) Seal(hash []byte) []byte {
	return k.SignDigest(Sealing, hash)
}

// Signed reports whether the key of a DID made a signature.
func Signed(did string, purpose Purpose, digest, signature []byte) bool {
	key, err := identity.PublicKey(did)
	return err == nil && ed25519.Verify(key, append([]byte(purpose), digest...), signature)
}
