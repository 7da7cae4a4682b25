package identity

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"slices"
	"strings"

	"github.com/mr-tron/base58"
)

const didPrefix = "did:key:z"

// codec is the multicodec of an Ed25519 public key, as a varint.
var codec = []byte{0xed, 0x01}

// DID returns the did:key of a public key.
func DID(key ed25519.PublicKey) string {
	return didPrefix + base58.Encode(slices.Concat(codec, key))
}

// PublicKey is the inverse of DID.
func PublicKey(did string) (ed25519.PublicKey, error) {
	const longest = 64
	if text, ok := strings.CutPrefix(did, didPrefix); ok && len(text) <= longest {
		decoded, _ := base58.Decode(text)
		if key, ok := bytes.CutPrefix(decoded, codec); ok && len(key) == ed25519.PublicKeySize {
			return key, nil
		}
	}
	return nil, fmt.Errorf("%.80q is not the did:key of an Ed25519 key, which starts with did:key:z6Mk", did)
}
