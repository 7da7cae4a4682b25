package proxy

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// client is a connection from the sandbox, whose start can be read twice.
type client struct {
	net.Conn
	unread []byte
	leave  func()
}

// accept serves a listener's connections, as many at once as there are places.
func (p *Proxy) accept(listener net.Listener, serve func(*client)) {
	for p.life.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			// The broker may be out of descriptors for a moment.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		stop := context.AfterFunc(p.life, func() { _ = conn.Close() })
		select {
		case p.places <- struct{}{}:
			go serve(&client{Conn: conn, leave: sync.OnceFunc(func() { stop(); <-p.places })})
		case <-p.life.Done():
		}
	}
}

func (c *client) Read(buffer []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(buffer)
	}
	n := copy(buffer, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *client) Close() error {
	defer c.leave()
	return c.Conn.Close()
}

// hello is what the first bytes of a connection say.
type hello struct {
	isTLS      bool
	serverName string
}

var errSniffed = errors.New("only the hello was wanted")

// sniff reads a TLS hello, if that is what comes first, and leaves it to be read again.
func (c *client) sniff(ctx context.Context) (hello, error) {
	const handshakeRecord = 0x16
	first := make([]byte, 1)
	if _, err := io.ReadFull(c, first); err != nil {
		return hello{}, err
	}
	if c.unread = append(first, c.unread...); first[0] != handshakeRecord {
		return hello{}, nil
	}
	var seen bytes.Buffer
	var said hello
	err := tls.Server(listening{c, io.TeeReader(io.LimitReader(c, mostHeaderBytes), &seen)}, &tls.Config{
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			said = hello{true, info.ServerName}
			return nil, errSniffed
		},
	}).HandshakeContext(ctx)
	if c.unread = append(seen.Bytes(), c.unread...); !said.isTLS {
		return hello{}, err
	}
	return said, nil
}

// listening is a connection that answers nothing.
type listening struct {
	net.Conn
	from io.Reader
}

func (l listening) Read(buffer []byte) (int, error) { return l.from.Read(buffer) }
func (listening) Write(data []byte) (int, error)    { return len(data), nil }

// handover is a listener whose connections were accepted elsewhere.
type handover struct {
	life  context.Context
	conns chan net.Conn
}

func (h handover) give(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.life.Done():
	}
}

func (h handover) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.life.Done():
		return nil, net.ErrClosed
	}
}

func (handover) Close() error   { return nil }
func (handover) Addr() net.Addr { return &net.TCPAddr{} }
