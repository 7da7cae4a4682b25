package webhook

import (
	"crypto/ed25519"
	"encoding/base64"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (d Delivery) with(header, value string) Delivery {
	d.Headers = maps.Clone(d.Headers)
	d.Headers[header] = value
	return d
}

// The secret, the body and the signature are the test values of GitHub's documentation.
func TestGitHub(t *testing.T) {
	const secret, header = "It's a Secret to Everybody", "x-hub-signature-256"
	const digits = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	good := Delivery{Headers: map[string]string{header: "sha256=" + digits}, Body: []byte("Hello, World!")}
	id, err := github(secret, good)
	require.NoError(t, err)
	assert.Equal(t, "dffd6021bb2bd5b0af676290809ec3a53191dd81c7f70a4b28688a362182986f", id)
	replayed, err := github(secret, good.with("x-github-delivery", "another"))
	require.NoError(t, err)
	assert.Equal(t, id, replayed)

	for _, signature := range []string{"", digits, "sha256=", "sha1=" + digits, "sha256=" + digits[:62], "sha256=" + digits + "zz"} {
		_, err := github(secret, good.with(header, signature))
		assert.Error(t, err, signature)
	}
	_, err = github(secret+"!", good)
	assert.Error(t, err)
	_, err = github(secret, Delivery{Headers: good.Headers, Body: []byte("Hello, World?")})
	assert.Error(t, err)
}

// These are the test values that implementations of Standard Webhooks share.
const (
	sharedKey       = "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	sharedSignature = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
)

var example = Delivery{
	Headers: map[string]string{"webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek", "webhook-timestamp": "1614265330", "webhook-signature": sharedSignature},
	Body:    []byte(`{"test": 2432232314}`),
	Time:    time.Unix(1614265330, 0),
}

func TestStandard(t *testing.T) {
	arriving := func(late time.Duration) Delivery {
		return Delivery{example.Headers, example.Body, example.Time.Add(late)}
	}
	for _, good := range []Delivery{example, arriving(tolerance), arriving(-tolerance), example.with("webhook-signature", "v1,AAAA v2,? "+sharedSignature)} {
		for _, secret := range []string{"whsec_" + sharedKey, sharedKey + "\n"} {
			id, err := standard(secret, good)
			require.NoError(t, err)
			assert.Equal(t, "msg_p5jXN8AQM9LWM0D4loKWxJek", id)
		}
	}
	for _, bad := range []struct {
		Delivery
		message string
	}{
		{arriving(tolerance + time.Second), "over 300 seconds"},
		{arriving(-tolerance - time.Second), "over 300 seconds"},
		{example.with("webhook-timestamp", "9223372036854775807"), "over 300 seconds"},
		{example.with("webhook-timestamp", "1614265330.0"), "whole number"},
		{example.with("webhook-timestamp", "1614265331"), "no signature"},
		{example.with("webhook-id", "msg_other"), "no signature"},
		{example.with("webhook-id", "msg.1"), `holds a "."`},
		{example.with("webhook-id", ""), "all needed"},
		{example.with("webhook-signature", "v1a"+sharedSignature[2:]), "no signature"},
		{example.with("webhook-signature", "v1,"), "no signature"},
		{example.with("webhook-signature", strings.Repeat(sharedSignature+" ", 9)), "limit of 8"},
		{Delivery{example.Headers, []byte(`{"test":2432232314}`), example.Time}, "no signature"},
	} {
		_, err := standard("whsec_"+sharedKey, bad.Delivery)
		assert.ErrorContains(t, err, bad.message, "%v", bad.Headers)
	}
	for _, secret := range []string{"whsec_", "whsec_AAAA", "not base64!", "whpk_" + sharedKey, "whsk_" + sharedKey} {
		_, err := standard(secret, example)
		assert.ErrorAs(t, err, new(UnfitSecretError), secret)
	}
}

func TestStandardWithAPublicKey(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	encode := base64.StdEncoding.EncodeToString
	content := []byte(`msg_p5jXN8AQM9LWM0D4loKWxJek.1614265330.{"test": 2432232314}`)
	for signature, valid := range map[string]bool{
		"v1a," + encode(ed25519.Sign(private, content)):     true,
		"v1a," + encode(ed25519.Sign(private, content[1:])): false,
		"v1," + encode(mac(public, content)):                false,
	} {
		_, err := standard("whpk_"+encode(public), example.with("webhook-signature", signature))
		assert.Equal(t, valid, err == nil, signature)
	}
}
