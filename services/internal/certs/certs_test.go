package certs_test

import (
	"crypto/tls"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/certs"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

func configIn(dir string) *config.Config {
	return &config.Config{Dir: dir, TLS: config.TLS{CertFile: "cert.pem", KeyFile: "key.pem"}}
}

func TestFilesThatCannotServeAreNamed(t *testing.T) {
	tomorrow := time.Now().AddDate(0, 0, 1)
	_, otherKey := meshtest.WriteCertificate(t, t.TempDir(), tomorrow)
	for want, spoil := range map[string]func(*config.Config){
		`tls.cert_file: .*none.pem: no such file`: func(c *config.Config) { c.TLS.CertFile = "none.pem" },
		`tls.key_file: .*none.pem: no such file`:  func(c *config.Config) { c.TLS.KeyFile = "none.pem" },
		`private key does not match`:              func(c *config.Config) { c.TLS.KeyFile = otherKey },
		`not a certificate and its key.*switched`: func(c *config.Config) { c.TLS = config.TLS{CertFile: "key.pem", KeyFile: "cert.pem"} },
		`cert.pem expired at .*; renew it`:        func(c *config.Config) { meshtest.WriteCertificate(t, c.Dir, tomorrow.AddDate(0, 0, -2)) },
		`cert.pem is not valid until`:             func(c *config.Config) { meshtest.WriteCertificate(t, c.Dir, tomorrow.AddDate(1, 0, 0)) },
	} {
		settings := configIn(t.TempDir())
		meshtest.WriteCertificate(t, settings.Dir, tomorrow)
		spoil(settings)
		_, err := certs.Load(settings, slog.Default())
		require.Error(t, err, want)
		assert.Regexp(t, want, err.Error())
	}
}

func TestARenewalIsTakenUpAndHalfOfOneIsNot(t *testing.T) {
	var logged strings.Builder
	dir, first := t.TempDir(), time.Now().AddDate(0, 0, 1).Truncate(time.Second)
	_, keyFile := meshtest.WriteCertificate(t, dir, first)
	files, err := certs.Load(configIn(dir), slog.New(slog.NewTextHandler(&logged, nil)))
	require.NoError(t, err)
	expectEnd := func(end time.Time) {
		t.Helper()
		shown, err := meshtest.Identity.Public(files).GetCertificate(&tls.ClientHelloInfo{ServerName: "mesh.example.com"})
		require.NoError(t, err)
		assert.WithinDuration(t, end, shown.Leaf.NotAfter, 0)
	}

	require.NoError(t, os.WriteFile(keyFile, nil, 0o600))
	expectEnd(first)
	expectEnd(first)
	assert.Equal(t, 1, strings.Count(logged.String(), "the last good certificate stays"))

	meshtest.WriteCertificate(t, dir, first.AddDate(0, 0, 1))
	expectEnd(first.AddDate(0, 0, 1))
}
