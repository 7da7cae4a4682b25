package egress

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

// Host is a name or an address in its one spelling, with a port unless that is 0.
type Host struct {
	name      string
	isAddress bool
	port      uint16
}

const longestName = 253

var (
	namePattern  = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	defaultPorts = map[string]string{"http": "80", "https": "443"}
)

// HostOf returns the host and the port that a request for a URL goes to.
func HostOf(target *url.URL) (Host, error) {
	return parseHost(net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), defaultPorts[target.Scheme])))
}

func parseHost(text string) (Host, error) {
	var host Host
	name, port, err := net.SplitHostPort(text)
	if err != nil {
		name = strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")
	} else if number, err := strconv.ParseUint(port, 10, 16); err == nil && number > 0 {
		host.port = uint16(number)
	} else {
		return Host{}, fmt.Errorf("%.80q is not a host with a port from 1 to 65535", text)
	}
	if address, err := netip.ParseAddr(name); err == nil && address.Zone() == "" {
		host.name, host.isAddress = address.Unmap().String(), true
		return host, nil
	}
	// This is the name that net/http dials, which lower-casing alone would not always give.
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		if name, err = idna.Lookup.ToASCII(name); err != nil {
			name = ""
		}
	}
	if host.name = strings.TrimSuffix(strings.ToLower(name), "."); len(host.name) > longestName || !namePattern.MatchString(host.name) {
		return Host{}, fmt.Errorf("%.80q is not a host's name or address", text)
	}
	return host, nil
}

func (h Host) String() string {
	if h.port == 0 {
		return h.name
	}
	return net.JoinHostPort(h.name, strconv.Itoa(int(h.port)))
}

// Pattern is a set of hosts: one, or with "*." all that are below one. Without a port it has all ports.
type Pattern struct {
	Host
	below bool
}

// ParsePattern reads a pattern in any spelling.
func ParsePattern(text string) (Pattern, error) {
	rest, below := strings.CutPrefix(text, "*.")
	host, err := parseHost(rest)
	if err != nil || below && host.isAddress {
		return Pattern{}, fmt.Errorf("%.80q is not a host; write it like api.example.com, *.example.com or 10.0.0.7:8443, with no scheme or path", text)
	}
	return Pattern{host, below}, nil
}

// Matches reports whether a host is in the set.
func (p Pattern) Matches(host Host) bool {
	switch {
	case p.port != 0 && p.port != host.port:
		return false
	case p.below:
		return !host.isAddress && strings.HasSuffix(host.name, "."+p.name)
	default:
		return host.name == p.name
	}
}

func (p Pattern) String() string {
	if p.below {
		return "*." + p.Host.String()
	}
	return p.Host.String()
}
