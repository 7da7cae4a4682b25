package config

import (
	"net/url"
	"regexp"
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

const largestPool = 256

var archiveName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*$`)

// Native configures the native driver.
type Native struct {
	// Pool is how many started sandboxes wait for a run, once one has been used. With 0 none does.
	Pool int `yaml:"pool"`
	// Archives has, by the NAME of `image: archive:NAME`, the path of a tar that holds an image.
	Archives map[string]string `yaml:"archives"`
	// Registries has, by HOST or HOST:PORT, those that need more than anonymous HTTPS.
	Registries map[string]Registry `yaml:"registries"`
	// ImageSize is the most that the layers of one image may hold together, unpacked.
	ImageSize units.Size `yaml:"image_size"`
	// KeepImages is how long an image stays on the disk after its last sandbox has gone.
	KeepImages units.Duration `yaml:"keep_images"`
}

// Registry says how to pull from one registry.
type Registry struct {
	Username string `yaml:"username"`
	// PasswordEnv names the broker's variable that holds the password or token.
	PasswordEnv string `yaml:"password_env"`
	// Tenants may use the login, and the others pull without it. The default is all.
	Tenants []string `yaml:"tenants"`
	// PlainHTTP allows pulls with no TLS.
	PlainHTTP bool `yaml:"plain_http"`
}

func defaultNative() Native {
	return Native{Pool: 2, ImageSize: 16 * units.GiB, KeepImages: units.Duration(7 * 24 * time.Hour)}
}

// CheckYAML refuses names that no workflow's image could match.
func (n *Native) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if n.Pool < 0 || n.Pool > largestPool {
		problems.Add(node.At("pool"), "pool must be from 0 to %d", largestPool)
	}
	if n.ImageSize < units.MiB {
		problems.Add(node.At("image_size"), "image_size must be at least 1MiB")
	}
	if time.Duration(n.KeepImages) < time.Minute {
		problems.Add(node.At("keep_images"), "keep_images must be at least 1m")
	}
	for _, entry := range node.Entries("archives") {
		if !archiveName.MatchString(entry.Key.Text) {
			problems.Add(entry.Key, "an archive's name has a-z, 0-9, and after the first character also ._-; found %.80q", entry.Key.Text)
		} else if n.Archives[entry.Key.Text] == "" {
			problems.Add(entry.Value, "expected the path of a tar, as `docker save` writes")
		}
	}
	for _, entry := range node.Entries("registries") {
		if parsed, err := url.Parse("//" + entry.Key.Text); err != nil || parsed.Host != entry.Key.Text || parsed.Host == "" {
			problems.Add(entry.Key, "expected HOST or HOST:PORT, like registry.example.com, found %.80q", entry.Key.Text)
		}
	}
}

// CheckYAML refuses half of a login.
func (r *Registry) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	if (r.Username == "") != (r.PasswordEnv == "") {
		problems.Add(node, "username and password_env go together; give both or neither")
	}
	if len(r.Tenants) > 0 && r.Username == "" {
		problems.Add(node.At("tenants"), "tenants says who may use a login, so it needs username and password_env")
	}
	for _, tenant := range node.At("tenants").Items {
		checkTenant(tenant, problems)
	}
}
