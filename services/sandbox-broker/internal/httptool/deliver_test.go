package httptool

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/webhook"
)

func TestADeliveryOverHTTPSNeedsATrustedCertificate(t *testing.T) {
	endpoint := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer endpoint.Close()
	settings := config.Default()
	settings.Egress.AllowPrivate = []config.Subnet{{Prefix: netip.MustParsePrefix("127.0.0.1/32")}}
	deliver := func() string {
		guard, err := egress.New(settings)
		require.NoError(t, err)
		reply, err := (&Caller{Egress: guard}).Deliver(t.Context(), &brokerv1.DeliverRequest{Endpoint: &brokerv1.Endpoint{Url: endpoint.URL}}, webhook.Signer{}, time.Minute)
		require.NoError(t, err)
		return reply.GetError()
	}
	assert.Contains(t, deliver(), "certificate")

	settings.Egress.CAFile = filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(settings.Egress.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: endpoint.Certificate().Raw}), 0o600))
	assert.Empty(t, deliver())
}

func TestADeliveryKeepsToTheEgressRulesAndReadsARefusal(t *testing.T) {
	var requests atomic.Int32
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		body, _ := io.ReadAll(r.Body)
		switch r.URL.Path {
		case "/hang":
			<-r.Context().Done()
		case "/moved":
			http.Redirect(w, r, "/busy", http.StatusTemporaryRedirect)
		default:
			w.Header().Set("Retry-After", "120")
			http.Error(w, string(body), http.StatusServiceUnavailable)
		}
	}))
	defer endpoint.Close()
	settings := config.Default()
	deliver := func(url string, timeout time.Duration) *brokerv1.DeliverResponse {
		guard, err := egress.New(settings)
		require.NoError(t, err)
		request := &brokerv1.DeliverRequest{Endpoint: &brokerv1.Endpoint{Url: url}, Body: []byte(`"private"`)}
		reply, err := (&Caller{Egress: guard}).Deliver(t.Context(), request, webhook.Signer{}, timeout)
		require.NoError(t, err)
		return reply
	}

	assert.Contains(t, deliver(strings.Replace(endpoint.URL, "127.0.0.1", "localhost", 1), time.Minute).GetError(), "egress.allow_private")
	assert.Zero(t, requests.Load())

	settings.Egress.AllowPrivate = []config.Subnet{{Prefix: netip.MustParsePrefix("127.0.0.1/32")}}
	assert.Contains(t, deliver(endpoint.URL+"/moved", time.Minute).GetError(), "not followed")
	assert.EqualValues(t, 1, requests.Load())
	busy := deliver(endpoint.URL+"/busy", time.Minute)
	assert.Equal(t, "answered 503 Service Unavailable", busy.GetError())
	assert.Equal(t, 2*time.Minute, busy.GetRetryAfter().AsDuration())
	assert.Equal(t, "timed out after 20ms", deliver(endpoint.URL+"/hang", 20*time.Millisecond).GetError())
}
