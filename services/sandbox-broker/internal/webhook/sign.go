package webhook

import (
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"
	"time"

	"github.com/runmesh/runmesh/services/internal/auth"
)

// Signer signs the deliveries of one outbound webhook.
type Signer struct{ key []byte }

// NewSigner derives a webhook's key, so that none is stored. The URL is part of it: whoever can write to
// NATS cannot have a delivery that the endpoint would accept sent elsewhere.
func NewSigner(keys *auth.Keyring, tenant, id, url string) (Signer, error) {
	root, err := keys.SecretsKey()
	if err != nil {
		return Signer{}, err
	}
	key, err := hkdf.Key(sha256.New, root, nil, "runmesh webhook "+tenant+" "+id+" "+url, sha256.Size)
	return Signer{key}, err
}

// Secret returns the key as a Standard Webhooks library takes it.
func (s Signer) Secret() string {
	return "whsec_" + base64.StdEncoding.EncodeToString(s.key)
}

// Sign returns the headers of one attempt.
func (s Signer) Sign(id string, now time.Time, body []byte) http.Header {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	signature := base64.StdEncoding.EncodeToString(mac(s.key, signedContent(id, timestamp, body)))
	return http.Header{"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {"v1," + signature}}
}
