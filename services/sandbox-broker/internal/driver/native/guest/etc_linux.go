package guest

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// hostEtc is what programs in /usr need of /etc. None of it says anything about the host's users,
// network or credentials.
var hostEtc = []string{
	"alternatives", "ld.so.cache", "ld-musl-*.path", "os-release", "debian_version", "mime.types", "protocols", "services",
	"fonts", "terminfo", "matplotlibrc", "java-*", "ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf",
	"ca-certificates/extracted", "pki/ca-trust/extracted", "pki/tls/certs", "crypto-policies",
}

func mountEtc() error {
	if err := mountMemory(root+"/etc", "0755"); err != nil {
		return err
	}
	if err := writeEtc(root, "nobody:x:65534:65534::/:/bin/false\n", "nogroup:x:65534:\n"); err != nil {
		return err
	}
	for _, pattern := range hostEtc {
		names, _ := fs.Glob(os.DirFS("/etc"), pattern)
		for _, name := range names {
			host := "/etc/" + name
			if err := cmp.Or(standIn(host, root+host), share(host)); err != nil {
				return err
			}
		}
	}
	return restrict(root+"/etc", readOnly)
}

// writeEtc writes the files that tell of the sandbox's user and network. Its user comes before the
// others, so that its name is the one found for its id.
func writeEtc(dir, users, groups string) error {
	ns := driver.Nameserver.Address
	for name, content := range map[string]string{
		"passwd":        fmt.Sprintf("sandbox:x:%d:%[1]d::%s:/bin/sh\n", User, Home) + users,
		"group":         fmt.Sprintf("sandbox:x:%d:\n", User) + groups,
		"hostname":      hostname + "\n",
		"hosts":         "127.0.0.1 localhost " + hostname + "\n::1 localhost\n",
		"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
		"resolv.conf":   fmt.Sprintf("nameserver %d.%d.%d.%d\n", ns[0], ns[1], ns[2], ns[3]),
	} {
		if err := os.WriteFile(dir+"/etc/"+name, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}
