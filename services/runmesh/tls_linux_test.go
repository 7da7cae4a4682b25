package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/pkg/subscriber"
	"github.com/runmesh/runmesh/services/internal/meshtest"
	"github.com/runmesh/runmesh/services/internal/natsd"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

const withTLS = "tls: {cert_file: cert.pem, key_file: key.pem}\n"

// certify writes a new certificate, and returns the config of a client that trusts it alone.
func (u *user) certify() *tls.Config {
	meshtest.WriteCertificate(u.t, u.dir, time.Now().AddDate(0, 0, 1))
	roots := x509.NewCertPool()
	require.True(u.t, roots.AppendCertsFromPEM([]byte(u.read("cert.pem"))))
	return &tls.Config{RootCAs: roots}
}

func getReady(ctx context.Context, url string, trust *tls.Config) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/readyz", http.NoBody)
	if err != nil {
		return 0, err
	}
	response, err := (&http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func TestEveryPublicPortHasTLSAndTakesUpARenewal(t *testing.T) {
	u := newUser(t)
	old := u.certify()
	u.write("runmesh.yaml", anyMachine+withTLS)
	u.write("echo.yaml", echoWorkflow)
	u.env = append(u.env, "RUNMESH_TOKEN="+meshtest.Token)
	server := u.start("dev", "--http", freePort, "--grpc", freePort, "--nats", freePort)
	rest, address := server.await(`REST +(https://\S+)`), server.await(`gRPC +(https://\S+)`)
	server.await(`NATS +tls://`)
	_, err := getReady(t.Context(), rest, old)
	require.NoError(t, err)

	trust := u.certify()
	code, err := getReady(t.Context(), rest, trust)
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, code)
	_, err = getReady(t.Context(), rest, &tls.Config{RootCAs: trust.RootCAs, MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11})
	assert.ErrorContains(t, err, "protocol version")

	// The data folder is all that a command needs.
	u.runmesh(0, "run", "echo.yaml")
	assert.Contains(t, u.runmesh(0, "doctor").stdout, "the certificate is valid until")
	u.write("creds.json", u.runmesh(0, "keys", "nats").stdout)

	credentials, err := subscriber.ReadCredentials(filepath.Join(u.dir, "creds.json"))
	require.NoError(t, err)
	assert.ErrorContains(t, subscriber.Run(t.Context(), credentials, subscriber.Options{}, nil), "RUNMESH_CA_FILE")
	reading, stop := context.WithCancel(t.Context())
	defer stop()
	require.NoError(t, subscriber.Run(reading, credentials, subscriber.Options{NATS: []nats.Option{nats.Secure(trust)}}, func(context.Context, *eventv1.Event) error {
		stop()
		return nil
	}))

	u.env = append(u.env, "RUNMESH_ADDR="+strings.TrimPrefix(address, "https://"))
	assert.Contains(t, u.runmesh(4, "runs", "list").stderr, "if it has TLS, write the address as https://HOST:PORT")
	u.env = append(u.env, "RUNMESH_ADDR="+address)
	assert.Contains(t, u.runmesh(4, "runs", "list").stderr, "set RUNMESH_CA_FILE")
	u.env = append(u.env, "RUNMESH_CA_FILE=key.pem")
	assert.Contains(t, u.runmesh(2, "runs", "list").stderr, "key.pem holds no certificate")
	u.env = append(u.env, "RUNMESH_CA_FILE=cert.pem")
	assert.Contains(t, u.runmesh(0, "runs", "list").stdout, "echo")
}

func TestAClientWithTLSIsToldOfAServerWithout(t *testing.T) {
	u := newUser(t)
	args, _ := dev(u)
	u.env = append(u.env, "RUNMESH_ADDR=https://"+u.start(args...).await(`gRPC +(\S+)`))
	assert.Contains(t, u.runmesh(4, "runs", "list").stderr, "the server has no TLS on this port")
}

func TestAServerThatWouldExposePlainTextDoesNotStart(t *testing.T) {
	u := newUser(t)
	args, _ := dev(u)
	u.env = append(u.env, "RUNMESH_SECRET="+meshtest.Secret)
	for _, flag := range []string{"--http", "--grpc", "--nats"} {
		assert.Regexp(t, flag+" :0 listens beyond loopback.*tls.cert_file.*--insecure", u.runmesh(1, append(args, flag, ":0")...).stderr)
	}
	assert.Contains(t, u.runmesh(1, "serve", mesh.APIGateway, "--http", freePort, "--grpc", "[::]:0").stderr, "--grpc [::]:0 listens beyond loopback")

	u.write("runmesh.yaml", "tls: {cert_file: cert.pem}")
	assert.Contains(t, u.runmesh(2, args...).stderr, "tls needs both cert_file and key_file")
	u.write("runmesh.yaml", withTLS)
	assert.Contains(t, u.runmesh(1, args...).stderr, "cert.pem: no such file")
	// A command's own mesh has no use for the certificate.
	u.runmesh(0, "runs", "list")
}

func TestAServiceReachesANATSThatWantsItsCertificate(t *testing.T) {
	u := newUser(t)
	roots, m := u.certify().RootCAs, meshtest.New(t)
	pair, err := tls.LoadX509KeyPair(filepath.Join(u.dir, "cert.pem"), filepath.Join(u.dir, "key.pem"))
	require.NoError(t, err)
	outside, err := natsd.Start(freePort, t.TempDir(), m.Keys,
		&tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: roots}, m.Log)
	require.NoError(t, err)
	t.Cleanup(outside.Close)
	url := strings.Replace(outside.URL(), "//", "//runmesh:"+m.Keys.NATSPassword("runmesh")+"@", 1)
	u.env = append(u.env, "RUNMESH_NATS="+url, "RUNMESH_TOKEN="+meshtest.Token, "RUNMESH_SECRET="+meshtest.Secret)

	args := []string{"serve", mesh.EventFanout, "--grpc", freePort}
	assert.Regexp(t, "unknown authority.*--nats-ca", u.runmesh(1, args...).stderr)
	args = append(args, "--nats-ca", "cert.pem")
	assert.Contains(t, u.runmesh(1, args...).stderr, "--nats-cert")
	u.start(append(args, "--nats-cert", "cert.pem", "--nats-key", "key.pem")...).await("listening")
}
