package image

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/files"
)

// The starts of the names that are not a registry's.
const (
	archivePrefix = "archive:"
	filePrefix    = "file:"
)

func (c *Cache) resolve(ctx context.Context, tenant, name string) (source, error) {
	if rest, ok := strings.CutPrefix(name, archivePrefix); ok {
		return c.resolveArchive(rest)
	} else if id, ok := strings.CutPrefix(name, filePrefix); ok {
		return c.resolveFile(tenant, id), nil
	}
	return c.resolveRegistry(ctx, tenant, name)
}

// resolveArchive pins by the digest of the image's config, which names its layers by theirs.
func (c *Cache) resolveArchive(reference string) (source, error) {
	name, digest, pinned := strings.Cut(reference, "@")
	want, err := v1.NewHash(digest)
	if pinned && err != nil {
		return source{}, fmt.Errorf("what follows @ is not a digest: %w", err)
	}
	open := func() (*content, error) {
		archives := c.Config.Sandboxes.Native.Archives
		if archives[name] == "" {
			return nil, fmt.Errorf("sandboxes.native.archives in the server's config has no such name; %s", yamldoc.Hint(name, slices.Sorted(maps.Keys(archives))))
		}
		found, err := openArchive(c.Config.Path(archives[name]))
		if err == nil && pinned && found.digest != want {
			found.close()
			return nil, fmt.Errorf("the archive now holds another image, %s; put the earlier one back, or build the snapshot again", found.digest)
		}
		return found, err
	}
	if !pinned {
		found, err := open()
		if err != nil {
			return source{}, err
		}
		found.close()
		want, pinned = found.digest, true
	}
	return source{pinned: archivePrefix + name + "@" + want.String(), key: keyOf(want), open: func(context.Context, string) (*content, error) {
		return open()
	}}, nil
}

// resolveFile needs no digest, because a file never changes. Its key is no other tenant's.
func (c *Cache) resolveFile(tenant, id string) source {
	open := func(ctx context.Context, scratch string) (*content, error) {
		_, stored, err := c.Files.Get(ctx, tenant, id)
		if err != nil {
			return nil, err
		}
		file, err := os.Create(filepath.Join(scratch, "archive"))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if _, err := io.Copy(file, stored); err != nil {
			return nil, err
		}
		return openArchive(file.Name())
	}
	return source{pinned: filePrefix + id, key: fmt.Sprintf("file-%x", sha256.Sum256([]byte(tenant+"/"+id))), open: open}
}

func keyOf(digest v1.Hash) string {
	return digest.Algorithm + "-" + digest.Hex
}

// blame leaves to the engine what may pass by itself, and gives the author all else.
func blame(name string, err error) error {
	if mayPass(err) {
		return fmt.Errorf("fetching the image %.200q: %w", name, err)
	}
	return driver.UnsupportedError(fmt.Sprintf("sandbox.image %.200q cannot be used: %.600s", name, err))
}

func mayPass(err error) bool {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		return answer.StatusCode >= http.StatusInternalServerError || answer.StatusCode == http.StatusTooManyRequests
	} else if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return !lookup.IsNotFound
	} else if errors.As(err, new(egress.RefusedError)) {
		return false
	}
	passing := []error{
		context.Canceled, context.DeadlineExceeded, errCutOff,
		syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EROFS, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM,
	}
	return errors.As(err, new(*net.OpError)) || errors.As(err, new(files.StorageError)) ||
		slices.ContainsFunc(passing, func(cause error) bool { return errors.Is(err, cause) })
}
