package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
)

// longestLookup bounds the search for a tag's digest.
const longestLookup = time.Minute

var (
	platform  = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}
	errCutOff = errors.New("the registry's answer was cut off")
)

// resolveRegistry asks nothing for a name that has a digest.
func (c *Cache) resolveRegistry(ctx context.Context, tenant, text string) (source, error) {
	reference, err := name.ParseReference(text)
	if err != nil {
		return source{}, errors.New("expected a name like python:3.13 or registry.example.com/team/tools@sha256:…, archive:NAME or file:ID")
	}
	settings := c.registryFor(tenant, reference.Context().RegistryStr())
	pinned, ok := reference.(name.Digest)
	if !ok {
		digest, err := c.lookUp(ctx, reference, settings)
		if err != nil {
			return source{}, advise(err)
		}
		pinned = reference.Context().Digest(digest.String())
	}
	digest, err := v1.NewHash(pinned.DigestStr())
	key := keyOf(digest)
	if len(settings.Tenants) > 0 {
		// Under its digest alone, any tenant that learnt the digest would find it in the cache.
		key = fmt.Sprintf("private-%x", sha256.Sum256([]byte(pinned.Name())))
	}
	return source{pinned: pinned.Name(), key: key, open: func(ctx context.Context, _ string) (*content, error) {
		found, err := c.pull(ctx, pinned, settings)
		return found, advise(err)
	}}, err
}

// lookUp tries HEAD first, which registries do not count as a pull. GET has the better errors.
func (c *Cache) lookUp(ctx context.Context, tag name.Reference, login config.Registry) (v1.Hash, error) {
	ctx, cancel := context.WithTimeout(ctx, longestLookup)
	defer cancel()
	tag, options, err := c.access(ctx, tag, login)
	if err != nil {
		return v1.Hash{}, err
	}
	if head, err := remote.Head(tag, options...); err == nil {
		return head.Digest, nil
	}
	whole, err := remote.Get(tag, options...)
	if err != nil {
		return v1.Hash{}, err
	}
	return whole.Digest, nil
}

func (c *Cache) pull(ctx context.Context, pinned name.Reference, login config.Registry) (*content, error) {
	pinned, options, err := c.access(ctx, pinned, login)
	if err != nil {
		return nil, err
	}
	pulled, err := remote.Image(pinned, options...)
	if err != nil {
		return nil, err
	}
	manifest, err := pulled.Manifest()
	if err != nil {
		return nil, err
	} else if manifest.Config.Size < 0 || manifest.Config.Size > largestDocument {
		return nil, fmt.Errorf("its config is over %s", units.Size(largestDocument))
	}
	var layers []layer
	limit := c.Config.Sandboxes.Native.ImageSize
	room := int64(limit)
	for _, described := range manifest.Layers {
		if room -= described.Size; described.Size < 0 || room < 0 {
			return nil, tooLarge(limit)
		}
		found, err := pulled.LayerByDigest(described.Digest)
		if err != nil {
			return nil, err
		}
		layers = append(layers, found.Uncompressed)
	}
	settings, err := pulled.RawConfigFile()
	if err != nil {
		return nil, err
	}
	return newContent(settings, layers)
}

// registryFor returns the operator's settings for a host, less a login that is not for the tenant.
func (c *Cache) registryFor(tenant, host string) (settings config.Registry) {
	for written, candidate := range c.Config.Sandboxes.Native.Registries {
		if known, err := name.NewRegistry(written); err == nil && known.RegistryStr() == host {
			settings = candidate
		}
	}
	if len(settings.Tenants) > 0 && !slices.Contains(settings.Tenants, tenant) {
		return config.Registry{PlainHTTP: settings.PlainHTTP}
	}
	return settings
}

// access applies the settings of a reference's registry.
func (c *Cache) access(ctx context.Context, reference name.Reference, settings config.Registry) (name.Reference, []remote.Option, error) {
	host := reference.Context().RegistryStr()
	login, way := authn.Anonymous, route{next: c.Egress.Transport(settings.Username != "")}
	if settings.Username != "" {
		password := os.Getenv(settings.PasswordEnv)
		if password == "" {
			return nil, nil, fmt.Errorf("the password for %s is missing; set %s in the sandbox-broker's environment", host, settings.PasswordEnv)
		}
		login = &authn.Basic{Username: settings.Username, Password: password}
	}
	var err error
	if settings.PlainHTTP {
		way.plainHost = host
		reference, err = name.ParseReference(reference.Name(), name.Insecure)
	}
	return reference, []remote.Option{remote.WithContext(ctx), remote.WithPlatform(platform), remote.WithAuth(login), remote.WithTransport(way)}, err
}

// route keeps the library from falling back to plain HTTP, as it would for any private address.
type route struct {
	next      http.RoundTripper
	plainHost string
}

func (r route) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" && request.URL.Host != r.plainHost {
		return nil, errors.New("plain HTTP needs `plain_http: true` for the host, in sandboxes.native.registries of the server's config")
	}
	response, err := r.next.RoundTrip(request)
	if err == nil {
		response.Body = body{response.Body}
	}
	return response, err
}

// body tells a connection that broke from a layer that is too short.
type body struct{ io.ReadCloser }

func (b body) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutOff
	}
	return n, err
}

func advise(err error) error {
	if answer, ok := errors.AsType[*transport.Error](err); ok && !mayPass(err) {
		return fmt.Errorf("the registry answered %d; check the name, and any login in sandboxes.native.registries of the server's config (%w)", answer.StatusCode, err)
	}
	return err
}
