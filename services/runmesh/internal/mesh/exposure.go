package mesh

import (
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"strings"
)

// exposure decides whether plain text may leave this machine.
type exposure struct {
	// insecure is the operator's leave for that.
	insecure bool
	log      *slog.Logger
}

// checkPort is for a public port that has no TLS, before it is opened.
func (e exposure) checkPort(flag, address string) error {
	// An address that cannot be read is left to the listener, which says why.
	if host, _, err := net.SplitHostPort(address); err != nil || isLoopback(host) {
		return nil
	}
	if !e.insecure {
		return fmt.Errorf("--%s %s listens beyond loopback with no TLS, so tokens would cross the network in plain text; "+
			"set tls.cert_file and tls.key_file in the config, or pass --insecure if something else protects the port", flag, address)
	}
	e.log.Warn("listening beyond loopback with no TLS, so tokens and data cross the network in plain text", flag, address)
	return nil
}

// checkMetrics is for that listener when it is beyond loopback.
func (e exposure) checkMetrics(address string, hasTLS, hasToken bool) error {
	switch {
	case hasTLS && hasToken:
	case e.insecure:
		e.log.Warn("serving metrics beyond loopback without both TLS and a token, so others can read the names of tenants, workflows and models, and what they spend", "metrics", address)
	default:
		return fmt.Errorf("the metrics at %s would show the names of tenants, workflows and models, and what they spend, beyond loopback; "+
			"set tls.cert_file, tls.key_file and telemetry.metrics.token_env in the config, or pass --insecure if something else protects the port", address)
	}
	return nil
}

// checkNATS is for an outside NATS, whose URLs are separated by commas. It never shows a password.
func (e exposure) checkNATS(urls string) error {
	for text := range strings.SplitSeq(urls, ",") {
		if text = strings.TrimSpace(text); text == "" {
			continue
		} else if !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		server, err := url.Parse(text)
		switch {
		case err != nil:
			return errBadNATSURL
		case server.Scheme == "tls", server.Scheme == "wss", isLoopback(server.Hostname()):
		case e.insecure:
			e.log.Warn("reaching NATS beyond loopback with no TLS, so its password and every run cross the network in plain text", "nats", server.Host)
		default:
			return fmt.Errorf("NATS at %s is beyond loopback and its URL asks for no TLS, so its password and every run would cross the network in plain text; "+
				"write tls://%[1]s, with --nats-ca for a CA of your own, or pass --insecure if something else protects the connection", server.Host)
		}
	}
	return nil
}

// isLoopback looks up no name, since what one stands for can change after the check.
func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}
