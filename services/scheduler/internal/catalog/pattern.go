package catalog

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/services/internal/blob"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// pattern returns the entry and the source of this build's pattern of a name, if that has the
// digest or none is given. Otherwise the entry is nil.
func (c *Catalog) pattern(name, digest string) (*workflowv1.Workflow, string) {
	if !strings.HasPrefix(name, workflow.PatternPrefix) {
		return nil, ""
	}
	pattern, known := c.patterns()[name]
	own := blob.Digest([]byte(pattern.Source))
	if !known || digest != "" && digest != own {
		return nil, ""
	}
	return &workflowv1.Workflow{Name: name, Digest: own, Description: pattern.Definition.Description}, pattern.Source
}

// keep stores an entry that is one of this build's patterns, so that a run which is pinned to it
// finds it under any other build.
func (c *Catalog) keep(ctx context.Context, tenant string, entry *workflowv1.Workflow) error {
	pattern, source := c.pattern(entry.GetName(), entry.GetDigest())
	if pattern == nil {
		return nil
	}
	if _, err := c.get(ctx, digestKey(tenant, pattern.GetName(), pattern.GetDigest())); !errors.Is(err, jetstream.ErrKeyNotFound) {
		return err
	}
	return c.add(ctx, tenant, pattern, source)
}
