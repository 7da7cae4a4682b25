// Package catalog keeps the tenants' workflow definitions.
//
// A definition's source is a blob. Up to three keys lead to it, each holding a Workflow message:
//
//	TENANT.NAME.digest.DIGEST      never changes
//	TENANT.NAME.version.HEX(LABEL) never changes
//	TENANT.NAME.latest
//
// The ready-made patterns come from the build, and get only the first key, once a run needs it.
package catalog

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/services/internal/blob"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/topology"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

const cachedDefinitions = 256

// Catalog is safe for concurrent use, by any number of schedulers.
type Catalog struct {
	keys     jetstream.KeyValue
	blobs    *blob.Store
	limits   config.Limits
	parsed   *lru.Cache[string, *workflow.Workflow]
	patterns func() map[string]workflow.Pattern
}

// Open binds to the catalog's stores.
func Open(ctx context.Context, js jetstream.JetStream, limits config.Limits) (*Catalog, error) {
	keys, err := js.KeyValue(ctx, topology.WorkflowsBucket)
	if err != nil {
		return nil, fmt.Errorf("opening the workflows: %w", err)
	}
	blobs, err := blob.Open(ctx, js)
	if err != nil {
		return nil, err
	}
	parsed, err := lru.New[string, *workflow.Workflow](cachedDefinitions)
	return &Catalog{keys, blobs, limits, parsed, workflow.Patterns}, err
}

func digestKey(tenant, name, digest string) string { return tenant + "." + name + ".digest." + digest }
func latestKey(tenant, name string) string         { return tenant + "." + name + ".latest" }
func blobOwner(name string) string                 { return "workflows/" + name }

func versionKey(tenant, name, version string) string {
	return tenant + "." + name + ".version." + hex.EncodeToString([]byte(version))
}

// Register checks a source and makes it the latest of its name. Mistakes in the source come back
// as a *yamldoc.Problems. The writes are ordered so that repeating the call after a crash is enough.
func (c *Catalog) Register(ctx context.Context, tenant, source string) (*workflowv1.Workflow, error) {
	source = plaintext.Clean(source)
	definition, err := workflow.Parse(source, c.limits, func(ref string) (*workflow.Workflow, error) { return c.latest(ctx, tenant, ref) })
	if err != nil {
		return nil, err
	}
	digest := blob.Digest([]byte(source))
	entry, err := c.get(ctx, digestKey(tenant, definition.Name, digest))
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		entry = &workflowv1.Workflow{
			Name: definition.Name, Version: definition.Version, Digest: digest,
			Description: definition.Description, CreateTime: timestamppb.Now(),
		}
		err = c.add(ctx, tenant, entry, source)
	}
	if err != nil {
		return nil, err
	}
	value, err := proto.Marshal(entry)
	if err != nil {
		return nil, err
	}
	if _, err := c.keys.Put(ctx, latestKey(tenant, entry.GetName()), value); err != nil {
		return nil, fmt.Errorf("storing the workflow: %w", err)
	}
	return entry, nil
}

func (c *Catalog) add(ctx context.Context, tenant string, entry *workflowv1.Workflow, source string) error {
	if _, err := c.blobs.Put(ctx, tenant, blobOwner(entry.GetName()), []byte(source)); err != nil {
		return err
	}
	if entry.GetVersion() != "" {
		if err := c.claim(ctx, versionKey(tenant, entry.GetName(), entry.GetVersion()), entry); err != nil {
			return err
		}
	}
	return c.claim(ctx, digestKey(tenant, entry.GetName(), entry.GetDigest()), entry)
}

// claim sets a key that never changes. It succeeds if the key already leads to the same source.
func (c *Catalog) claim(ctx context.Context, key string, entry *workflowv1.Workflow) error {
	value, err := proto.Marshal(entry)
	if err != nil {
		return err
	}
	if _, err := c.keys.Create(ctx, key, value); !errors.Is(err, jetstream.ErrKeyExists) {
		return err
	}
	holder, err := c.get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		// A cluster refuses a write for one that it has yet to store.
		return c.claim(ctx, key, entry)
	}
	if err != nil || holder.GetDigest() == entry.GetDigest() {
		return err
	}
	return status.Errorf(codes.AlreadyExists, "%s@%s is already registered with other content, and a version never changes; give this file a new version, or none",
		entry.GetName(), entry.GetVersion())
}

func (c *Catalog) get(ctx context.Context, key string) (*workflowv1.Workflow, error) {
	stored, err := c.keys.Get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("reading the workflows: %w", err)
	}
	entry := &workflowv1.Workflow{}
	return entry, proto.Unmarshal(stored.Value(), entry)
}

// digestPattern cannot match a version label, which is shorter.
var digestPattern = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Resolve finds NAME, NAME@VERSION or NAME@DIGEST, or returns a NOT_FOUND status.
func (c *Catalog) Resolve(ctx context.Context, tenant, ref string) (*workflowv1.Workflow, error) {
	name, pin, pinned := strings.Cut(ref, "@")
	key := latestKey(tenant, name)
	if digestPattern.MatchString(pin) {
		key = digestKey(tenant, name, pin)
	} else if pinned {
		key = versionKey(tenant, name, pin)
	}
	if topology.ValidName(name) && (pin != "" || !pinned) {
		if entry, _ := c.pattern(name, pin); entry != nil {
			return entry, nil
		}
		if entry, err := c.get(ctx, key); !errors.Is(err, jetstream.ErrKeyNotFound) {
			return entry, err
		}
	}
	return nil, status.Errorf(codes.NotFound, "there is no workflow %q; register it first", ref)
}

// Source returns a definition's file.
func (c *Catalog) Source(ctx context.Context, tenant, name, digest string) (string, error) {
	if entry, source := c.pattern(name, digest); entry != nil {
		return source, nil
	}
	source, err := c.blobs.Get(ctx, tenant, blobOwner(name), digest)
	return string(source), err
}

// List returns the latest definition of each workflow and pattern whose name comes after a name, in order.
func (c *Catalog) List(ctx context.Context, tenant, after string) ([]*workflowv1.Workflow, error) {
	watcher, err := c.keys.Watch(ctx, latestKey(tenant, "*"), jetstream.IgnoreDeletes())
	if err != nil {
		return nil, fmt.Errorf("listing the workflows: %w", err)
	}
	defer func() { _ = watcher.Stop() }()

	var entries []*workflowv1.Workflow
	for name := range c.patterns() {
		if entry, _ := c.pattern(name, ""); name > after {
			entries = append(entries, entry)
		}
	}
	for stored := range watcher.Updates() {
		if stored == nil {
			// A workflow that was registered again during the listing comes twice.
			slices.SortFunc(entries, func(a, b *workflowv1.Workflow) int { return strings.Compare(a.GetName(), b.GetName()) })
			return slices.CompactFunc(entries, func(a, b *workflowv1.Workflow) bool { return a.GetName() == b.GetName() }), nil
		}
		entry := &workflowv1.Workflow{}
		if err := proto.Unmarshal(stored.Value(), entry); err != nil {
			return nil, err
		}
		if entry.GetName() > after {
			entries = append(entries, entry)
		}
	}
	return nil, status.Error(codes.Unavailable, "the listing was cut short")
}
