package proxy

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
)

// serveDirect routes a connection to everyHost by its TLS server name, or else as HTTP.
func (p *Proxy) serveDirect(c *client, port uint16) {
	_ = c.SetReadDeadline(time.Now().Add(patience))
	said, err := c.sniff(p.life)
	if err != nil {
		_ = c.Close()
		return
	}
	_ = c.SetReadDeadline(time.Time{})
	if !said.isTLS {
		p.plain.give(&routed{Conn: c, client: c, port: port})
		return
	}
	host, err := egress.ParseHost(said.serverName, port)
	if err != nil || host.Port() != port {
		err = egress.Refuse("a TLS connection names no host; send a server name, or use $HTTPS_PROXY")
	}
	var upstream net.Conn
	if err == nil {
		upstream, err = p.reach(host)
	}
	if err != nil {
		p.note(host, err)
		_ = c.Close()
		return
	}
	p.carry(c, host, upstream)
}

// connect answers a CONNECT.
func (p *Proxy) connect(w http.ResponseWriter, r *http.Request, c *client) {
	host, err := egress.ParseHost(r.Host, 443)
	if err != nil {
		http.Error(w, "runmesh: "+err.Error(), http.StatusBadRequest)
		return
	}
	upstream, err := p.reach(host)
	if err != nil {
		p.fail(w, host, err)
		return
	}
	_, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = c.Close()
	} else {
		early, _ := buffered.Peek(buffered.Reader.Buffered())
		c.unread = slices.Concat(early, c.unread)
		_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\n\r\n")
	}
	p.carry(c, host, upstream)
}

// reach dials a host, unless that gets headers: each of its requests is then sent by itself.
func (p *Proxy) reach(host egress.Host) (net.Conn, error) {
	if rule, err := p.policy.Match(host); err != nil || len(rule.Headers) > 0 {
		return nil, err
	}
	return p.Guard.Dial(p.life, p.policy, host)
}

// carry serves a client with what reach returned.
func (p *Proxy) carry(c *client, host egress.Host, upstream net.Conn) {
	if upstream == nil {
		p.intercept(c, host)
		return
	}
	defer upstream.Close()
	defer context.AfterFunc(p.life, func() { _ = upstream.Close() })()
	defer c.Close()
	answered := make(chan struct{})
	// Some servers speak first, so this cannot wait for the client's hello.
	go func() {
		defer close(answered)
		for {
			n, err := io.Copy(c.Conn, upstream)
			if n == 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
				break
			}
			p.boundSilence(upstream)
		}
		endWriting(c.Conn)
	}()
	// A client may have nothing to say, and still want the answer.
	if _, err := p.greet(c, host); err != nil && (!errors.Is(err, io.EOF) || len(c.unread) > 0) {
		return
	}
	if _, err := io.Copy(upstream, c); err == nil {
		endWriting(upstream)
		p.boundSilence(upstream)
		<-answered
	}
}

func (p *Proxy) boundSilence(upstream net.Conn) {
	_ = upstream.SetReadDeadline(time.Now().Add(cmp.Or(p.hostPatience, defaultHostPatience)))
}

// intercept ends a client's TLS, so that headers can be added to its requests.
func (p *Proxy) intercept(c *client, host egress.Host) {
	_ = c.SetReadDeadline(time.Now().Add(patience))
	said, err := p.greet(c, host)
	if err != nil {
		_ = c.Close()
		return
	}
	route := &routed{Conn: c, client: c, port: host.Port(), bound: &host, secure: said.isTLS}
	if said.isTLS {
		route.Conn = tls.Server(c, &tls.Config{
			MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"},
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.authority.issue(host.Name()) },
		})
	}
	p.plain.give(route)
}

// greet refuses a hello for another host, to which a shared front end would take the connection.
func (p *Proxy) greet(c *client, host egress.Host) (hello, error) {
	said, err := c.sniff(p.life)
	if err != nil || said.serverName == "" {
		return said, err
	}
	if named, _ := egress.ParseHost(said.serverName, host.Port()); named != host {
		err = egress.Refuse("the TLS server name differs from %s, which the connection is for", host)
		p.note(host, err)
	}
	return said, err
}

func endWriting(conn net.Conn) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.CloseWrite()
	}
}
