package image

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

const (
	// largestDocument bounds a config, and a manifest in an archive.
	largestDocument = 4 << 20
	mostLayers      = 256
)

// layer opens a layer as a plain tar.
type layer func() (io.ReadCloser, error)

// content is an image that is ready to be read, wherever it is from.
type content struct {
	// digest is its config's.
	digest v1.Hash
	env    map[string]string
	layers []layer
	// sums has the digest that each layer must have.
	sums  []v1.Hash
	close func()
}

func newContent(config []byte, layers []layer) (*content, error) {
	settings, err := v1.ParseConfigFile(bytes.NewReader(config))
	switch {
	case err != nil:
		return nil, fmt.Errorf("its config is damaged: %w", err)
	case cmp.Or(settings.OS, platform.OS) != platform.OS || cmp.Or(settings.Architecture, platform.Architecture) != platform.Architecture:
		return nil, fmt.Errorf("it is for %.40s/%.40s, and this host is %s", settings.OS, settings.Architecture, platform)
	case len(layers) > mostLayers:
		return nil, fmt.Errorf("it has %d layers, and the limit is %d", len(layers), mostLayers)
	case len(layers) != len(settings.RootFS.DiffIDs):
		return nil, fmt.Errorf("it has %d layers, and its config lists %d", len(layers), len(settings.RootFS.DiffIDs))
	}
	c := &content{env: map[string]string{}, layers: layers, sums: settings.RootFS.DiffIDs, close: func() {}}
	for _, variable := range settings.Config.Env {
		if name, value, ok := strings.Cut(variable, "="); ok {
			c.env[name] = value
		}
	}
	if err := (driver.Command{Interpreter: []string{"sh"}, Env: c.env}).Check(); err != nil {
		return nil, fmt.Errorf("its ENV is not one that a program can start with: %w", err)
	}
	c.digest, _, err = v1.SHA256(bytes.NewReader(config))
	return c, err
}

// unpack makes dir, and lays the layers in it one over another.
func (c *content) unpack(ctx context.Context, dir string, owner int, limit units.Size) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	into := &unpacker{root: root, owner: owner, limit: limit}
	if err := into.own("."); err != nil {
		return err
	}
	stream := &meter{ctx: ctx, limit: limit}
	for i, open := range c.layers {
		if err := into.layer(open, stream, c.sums[i]); err != nil {
			return fmt.Errorf("layer %d: %w", i+1, err)
		}
	}
	return nil
}

func (u *unpacker) layer(open layer, stream *meter, want v1.Hash) error {
	opened, err := open()
	if err != nil {
		return err
	}
	defer opened.Close()
	sum := sha256.New()
	stream.from, u.fresh, u.lastParent = io.TeeReader(opened, sum), map[string]bool{}, nil
	for entries := tar.NewReader(stream); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := u.entry(header, entries); err != nil {
			return fmt.Errorf("%.100q: %w", header.Name, err)
		}
	}
	if _, err := io.Copy(io.Discard, stream); err != nil {
		return err
	} else if hex.EncodeToString(sum.Sum(nil)) != want.Hex {
		return fmt.Errorf("its content does not have the digest %s, which the image's config gives", want)
	}
	return nil
}

// meter reads the layers, and ends with its context or at the limit.
type meter struct {
	ctx         context.Context
	from        io.Reader
	read, limit units.Size
}

func (m *meter) Read(buffer []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	} else if m.read > m.limit {
		return 0, tooLarge(m.limit)
	}
	n, err := m.from.Read(buffer)
	m.read += units.Size(n)
	return n, err
}

func tooLarge(limit units.Size) error {
	return fmt.Errorf("the image is larger than sandboxes.native.image_size in the server's config, which is %s", limit)
}
