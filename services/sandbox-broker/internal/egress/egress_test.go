package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/internal/config"
)

func load(t *testing.T, egress string) (*Guard, error) {
	path := filepath.Join(t.TempDir(), config.DefaultFile)
	require.NoError(t, os.WriteFile(path, []byte("egress:\n  "+egress), 0o600))
	server, err := config.Load(path)
	if err != nil {
		return nil, err
	}
	return New(server)
}

// This test dials nothing.
func TestOnlyPublicAndListedAddressesPass(t *testing.T) {
	guard, err := load(t, `allow_private: [10.1.0.0/16, 127.0.0.2, "fe80::2"]`)
	require.NoError(t, err)
	for text := range strings.FieldsSeq(`
		0.0.0.0 0.1.2.3 10.0.0.1 10.2.0.0 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.254 168.63.129.16
		169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.192 192.0.2.1 192.88.99.1 192.168.1.1 198.19.0.1
		198.51.100.1 203.0.113.1 224.0.0.1 239.255.255.250 240.0.0.1 255.255.255.255
		:: ::1 ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:8.8.8.8 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 100::1
		2001::1 2001:db8::1 2001:db8::1%eth0 2002:a00:1::1 3fff::1 fc00::1 fd00:ec2::254 fe80::1 fe80::1%eth0 fec0::1 ff02::1`) {
		assert.ErrorAs(t, guard.check(netip.MustParseAddr(text)), new(RefusedError), text)
	}
	for text := range strings.FieldsSeq(`
		1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255
		2001:200::1 2606:4700::1111 10.1.2.3 127.0.0.2 fe80::2%eth0`) {
		assert.NoError(t, guard.check(netip.MustParseAddr(text)), text)
	}

	assert.NoError(t, guard.checkLoopback(netip.MustParseAddr("127.0.0.2")))
	assert.ErrorContains(t, guard.checkLoopback(netip.MustParseAddr("127.0.0.1")), "egress.allow_private")
	assert.ErrorContains(t, guard.checkLoopback(netip.MustParseAddr("10.1.2.3")), "use an https URL")
	assert.ErrorContains(t, guard.checkLoopback(netip.MustParseAddr("1.1.1.1")), "use an https URL")
}

func TestTheDialledAddressIsChecked(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	connectTo := `connect_to: {"API.localhost:443": "127.0.0.1:` + port + `"}`
	closed, err := load(t, connectTo)
	require.NoError(t, err)
	open, err := load(t, connectTo+"\n  allow_private: [127.0.0.1]")
	require.NoError(t, err)

	for _, address := range []string{"127.0.0.1:" + port, "localhost:" + port, "[::ffff:127.0.0.1]:" + port, "api.localhost:443"} {
		_, err := closed.dial(t.Context(), address, closed.check)
		assert.ErrorAs(t, err, new(RefusedError), address)
		conn, err := open.dial(t.Context(), address, open.check)
		require.NoError(t, err, address)
		assert.NoError(t, conn.Close())
	}
}

func TestOnlyPlainHTTPWithASecretIsKeptToLoopback(t *testing.T) {
	guard, err := load(t, "")
	require.NoError(t, err)
	for _, test := range []struct {
		url         string
		holdsSecret bool
		want        *http.Transport
	}{{"http://localhost", true, guard.loopback}, {"https://localhost", true, guard.open}, {"http://localhost", false, guard.open}} {
		chosen := errors.New(test.url)
		test.want.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, chosen }
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, test.url, nil)
		require.NoError(t, err)
		_, err = guard.Transport(test.holdsSecret).RoundTrip(request) //nolint:bodyclose // Nothing is dialled.
		assert.ErrorIs(t, err, chosen)
	}
}

func TestMistakesInTheConfigHaveAPlace(t *testing.T) {
	for text, message := range map[string]string{
		`allow_private: [localhost]`:           `2:19: expected an address or a range like 127.0.0.1 or 10.0.0.0/8, found "localhost"`,
		`allow_private: [10.0.0.7/8]`:          `2:19: "10.0.0.7/8" is ambiguous; write 10.0.0.7 for the one address, or 10.0.0.0/8 for the range`,
		`allow_private: ["::ffff:10.0.0.1"]`:   `2:19: "::ffff:10.0.0.1" is dialled as IPv4; write it like 10.0.0.1`,
		`allow_private: true`:                  `2:18: expected a list`,
		`connect_to: {api.test: "a.test:1"}`:   `2:16: expected HOST:PORT, like api.example.com:443, found "api.test"`,
		`connect_to: {"a.test:1": "b:70000"}`:  `2:28: expected HOST:PORT`,
		`connect_to: {"a.test:1": "http://b"}`: `2:28: expected HOST:PORT`,
		`connect_to: {"a.test:1": null}`:       `found nothing`,
		`ca_file: none.pem`:                    `egress.ca_file, at 2:12 of the config file: open `,
		`ca_file: runmesh.yaml`:                `runmesh.yaml holds no certificate in PEM`,
	} {
		_, err := load(t, text)
		assert.ErrorContains(t, err, message, text)
	}
}

func TestPatterns(t *testing.T) {
	for _, test := range []struct{ pattern, spelled, in, out string }{
		{"API.Example.com.", "api.example.com", "https://api.example.com http://API.example.com.:81", "https://example.com https://x.api.example.com https://api.example.com.evil.test"},
		{"*.example.com", "*.example.com", "https://a.example.com https://a.b.example.com", "https://example.com https://badexample.com"},
		{"example.com:443", "example.com:443", "https://example.com http://example.com:443", "http://example.com https://example.com:8443"},
		{"bücher.test", "xn--bcher-kva.test", "https://BÜCHER.test https://xn--bcher-kva.test", "https://bucher.test"},
		{"api.test", "api.test", "https://API.test", "https://apİ.test"},
		{"0:0::1", "::1", "http://[::1]:8", "http://[::2]"},
		{"[::1]:8", "[::1]:8", "http://[::1]:8", "http://[::1]:9"},
		{"*.0.0.1", "*.0.0.1", "", "http://127.0.0.1"},
	} {
		pattern, err := ParsePattern(test.pattern)
		require.NoError(t, err)
		assert.Equal(t, test.spelled, pattern.String())
		for matches, urls := range map[bool]string{true: test.in, false: test.out} {
			for text := range strings.FieldsSeq(urls) {
				target, err := url.Parse(text)
				require.NoError(t, err)
				host, err := HostOf(target)
				require.NoError(t, err)
				assert.Equal(t, matches, pattern.Matches(host), "%s and %s", test.pattern, text)
			}
		}
	}
	for _, text := range []string{"", "*", "*.", "a.*.com", "*example.com", "https://example.com", "example.com/v1", "a b", "a:0", "a:", "*.10.0.0.1", "10.0.0.0/8", "fe80::1%eth0"} {
		_, err := ParsePattern(text)
		assert.ErrorContains(t, err, "is not a host", text)
	}
}

func TestARuleRefusesAHeaderThatCannotBeSent(t *testing.T) {
	for name, value := range map[string]string{"Not A Header": "v", "Two-Lines": "a\r\nb: c"} {
		assert.ErrorContains(t, new(Policy).Allow("api.test", map[string]string{name: value}), name)
	}
}
