// Package webhook checks the signatures of inbound webhooks, and makes those of outbound ones.
package webhook

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// tolerance is how far a signed timestamp may be from this machine's clock.
	tolerance = 5 * time.Minute
	// mostSignatures bounds the work that a stranger can cause. A sender that rotates keys sends two.
	mostSignatures = 8
	// shortestKey is the least that Standard Webhooks allows.
	shortestKey = 24
)

// UnfitSecretError is a secret that no signature of a scheme could be checked with.
type UnfitSecretError struct{ error }

// Delivery is a request that claims to be signed.
type Delivery struct {
	// Headers have names in lower case.
	Headers map[string]string
	Body    []byte
	// Time is when it arrived.
	Time time.Time
}

// Verify returns the id of a delivery whose signature holds. The id comes only from what is signed,
// so that a replay cannot pass for a new delivery. Any error but an UnfitSecretError is for the sender.
type Verify func(secret string, delivery Delivery) (id string, err error)

// Schemes are the ways to sign, by name.
var Schemes = map[string]Verify{"github": github, "standard": standard}

// github signs the body alone. Anyone can change X-GitHub-Delivery, so the body's digest is the id.
func github(secret string, delivery Delivery) (string, error) {
	header := delivery.Headers["x-hub-signature-256"]
	if header == "" {
		return "", errors.New("the header X-Hub-Signature-256 is missing; give the webhook a secret in GitHub")
	}
	digits, named := strings.CutPrefix(header, "sha256=")
	signature, err := hex.DecodeString(digits)
	if !named || err != nil || !hmac.Equal(signature, mac([]byte(secret), delivery.Body)) {
		return "", errors.New("X-Hub-Signature-256 is not the signature of this body under the secret")
	}
	digest := sha256.Sum256(delivery.Body)
	return hex.EncodeToString(digest[:]), nil
}

// standard is Standard Webhooks, which signs ID.TIMESTAMP.BODY.
func standard(secret string, delivery Delivery) (string, error) {
	id, timestamp, signatures := delivery.Headers["webhook-id"], delivery.Headers["webhook-timestamp"], strings.Fields(delivery.Headers["webhook-signature"])
	key, err := parseKey(secret)
	if err != nil {
		return "", err
	}
	seconds, badTime := strconv.ParseInt(timestamp, 10, 64)
	switch now, leeway := delivery.Time.Unix(), int64(tolerance.Seconds()); {
	case id == "" || timestamp == "" || len(signatures) == 0:
		err = errors.New("the headers webhook-id, webhook-timestamp and webhook-signature are all needed")
	case strings.Contains(id, "."):
		err = errors.New(`webhook-id holds a ".", which would let one signature stand for two deliveries`)
	case badTime != nil:
		err = errors.New("webhook-timestamp is not a whole number of seconds")
	case seconds < now-leeway || seconds > now+leeway:
		err = fmt.Errorf("webhook-timestamp is over %d seconds from the server's clock", leeway)
	case len(signatures) > mostSignatures:
		err = fmt.Errorf("webhook-signature is over the limit of %d signatures", mostSignatures)
	case !key.signed(signedContent(id, timestamp, delivery.Body), signatures):
		err = errors.New("webhook-signature holds no signature of this delivery under the secret")
	default:
		return id, nil
	}
	return "", err
}

func signedContent(id, timestamp string, body []byte) []byte {
	return slices.Concat([]byte(id+"."+timestamp+"."), body)
}

// key is one of Standard Webhooks. Its kind, and never the delivery, chooses the algorithm, so that
// a public key is not taken for a shared one.
type key struct {
	bytes  []byte
	public bool
}

func parseKey(secret string) (key, error) {
	encoded, public := strings.CutPrefix(strings.TrimSpace(secret), "whpk_")
	bytes, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(encoded, "whsec_"), "="))
	if err != nil || len(bytes) < shortestKey || public && len(bytes) != ed25519.PublicKeySize {
		return key{}, UnfitSecretError{fmt.Errorf("it must be whsec_ and at least %d bytes in base64, or whpk_ and an Ed25519 public key in base64", shortestKey)}
	}
	return key{bytes, public}, nil
}

// signed reports whether any of the signatures, each VERSION,BASE64, is this key's.
func (k key) signed(content []byte, signatures []string) bool {
	return slices.ContainsFunc(signatures, func(text string) bool {
		version, encoded, _ := strings.Cut(text, ",")
		signature, err := base64.StdEncoding.DecodeString(encoded)
		if k.public {
			return err == nil && version == "v1a" && ed25519.Verify(k.bytes, content, signature)
		}
		return err == nil && version == "v1" && hmac.Equal(signature, mac(k.bytes, content))
	})
}

func mac(key, content []byte) []byte {
	hash := hmac.New(sha256.New, key)
	hash.Write(content)
	return hash.Sum(nil)
}
