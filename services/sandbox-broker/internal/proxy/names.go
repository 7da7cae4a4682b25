package proxy

import (
	"net"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
)

// serveNames answers every question itself, so that no look-up carries data out.
func (p *Proxy) serveNames(socket net.PacketConn) {
	buffer := make([]byte, 1500)
	for {
		n, from, err := socket.ReadFrom(buffer)
		if err != nil {
			return
		}
		if reply, err := p.answer(buffer[:n]); err == nil {
			_, _ = socket.WriteTo(reply, from)
		}
	}
}

func (p *Proxy) answer(query []byte) ([]byte, error) {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil {
		return nil, err
	}
	question, err := parser.Question()
	if err != nil {
		return nil, err
	}
	reply := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true},
		Questions: []dnsmessage.Question{question},
	}
	switch host, err := egress.ParseHost(question.Name.String(), 0); {
	case err != nil:
		reply.RCode = dnsmessage.RCodeNameError
	case !p.policy.Knows(host):
		reply.RCode = dnsmessage.RCodeNameError
		if question.Type == dnsmessage.TypeA {
			_, refused := p.policy.Match(host)
			p.note(host, refused)
		}
	case question.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: 60},
			Body:   &dnsmessage.AResource{A: everyHost},
		}}
	}
	return reply.Pack()
}
