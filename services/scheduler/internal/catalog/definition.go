package catalog

import (
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	workflowv1 "github.com/runmesh/runmesh/gen/go/runmesh/workflow/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// Pin returns the digest that each reference now stands for, in a definition and in all that those
// lead to. One that stands for nothing is left out, and fails only what comes to need it.
func (c *Catalog) Pin(ctx context.Context, tenant string, entry *workflowv1.Workflow) (map[string]string, error) {
	pins, seen := map[string]string{}, map[string]bool{}
	for todo := []*workflowv1.Workflow{entry}; len(todo) > 0; todo = todo[1:] {
		if err := c.keep(ctx, tenant, todo[0]); err != nil {
			return nil, err
		}
		outline, err := c.Outline(ctx, tenant, todo[0])
		if err != nil {
			return nil, err
		}
		for _, ref := range slices.Concat(outline.Uses, outline.Children) {
			if seen[ref] {
				continue
			}
			seen[ref] = true
			if found, err := c.Resolve(ctx, tenant, ref); err == nil {
				pins[ref], todo = found.GetDigest(), append(todo, found)
			} else if status.Code(err) != codes.NotFound {
				return nil, err
			}
		}
	}
	return pins, nil
}

// Outline returns a registered definition without what it uses, which can be read but not run.
func (c *Catalog) Outline(ctx context.Context, tenant string, entry *workflowv1.Workflow) (*workflow.Workflow, error) {
	return c.parse(ctx, tenant, entry.GetName(), entry.GetDigest(), "", nil)
}

// Definition returns a registered definition, parsed, with the agents and tools of the pinned files
// that it uses.
func (c *Catalog) Definition(ctx context.Context, tenant, name, digest string, pins map[string]string) (*workflow.Workflow, error) {
	return c.link(ctx, tenant, name, digest, pins, nil)
}

// ForRun returns the definition that a run has: Definition, with the agents that its parent lent it
// and the definitions that its pins stand for.
func (c *Catalog) ForRun(ctx context.Context, tenant, name string, started *eventv1.RunStarted) (*workflow.Workflow, error) {
	definition, err := c.Definition(ctx, tenant, name, started.GetDigest(), started.GetPins())
	if err != nil {
		return nil, err
	}
	lent := map[string]*workflow.Agent{}
	for _, loan := range started.GetParent().GetLoans() {
		lender, err := c.Definition(ctx, tenant, loan.GetWorkflow(), loan.GetDigest(), started.GetPins())
		if err != nil {
			return nil, err
		}
		if lent[loan.GetRole()] = lender.Agent(loan.GetAgent()); lent[loan.GetRole()] == nil {
			return nil, status.Errorf(codes.FailedPrecondition, "the workflow %s has no agent %q to lend", loan.GetWorkflow(), loan.GetAgent())
		}
	}
	if definition, err = definition.Borrow(lent); err == nil && started.GetWorkspace() != nil {
		definition, err = definition.WithWorkspace()
	}
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	pinned, err := c.pinned(ctx, tenant, started.GetPins())
	return definition.Pinning(pinned), err
}

// pinned has the outline of a definition that no longer fits what it uses, which fails only what comes to need it.
func (c *Catalog) pinned(ctx context.Context, tenant string, pins map[string]string) (map[string]*workflow.Workflow, error) {
	pinned := map[string]*workflow.Workflow{}
	for ref, digest := range pins {
		name, _, _ := strings.Cut(ref, "@")
		definition, err := c.Definition(ctx, tenant, name, digest, pins)
		if status.Code(err) == codes.FailedPrecondition {
			definition, err = c.parse(ctx, tenant, name, digest, "", nil)
		}
		if err != nil {
			return nil, err
		}
		pinned[ref] = definition
	}
	return pinned, nil
}

// latest returns what a reference now stands for, to a file that is being registered.
func (c *Catalog) latest(ctx context.Context, tenant, ref string) (*workflow.Workflow, error) {
	entry, err := c.Resolve(ctx, tenant, ref)
	if err != nil {
		return nil, errors.New(status.Convert(err).Message())
	}
	pins, err := c.Pin(ctx, tenant, entry)
	if err != nil {
		return nil, err
	}
	return c.Definition(ctx, tenant, entry.GetName(), entry.GetDigest(), pins)
}

// link is Definition, given the digests of the files that are waiting for this one.
func (c *Catalog) link(ctx context.Context, tenant, name, digest string, pins map[string]string, users []string) (*workflow.Workflow, error) {
	outline, err := c.parse(ctx, tenant, name, digest, "", nil)
	if err != nil || len(outline.Uses) == 0 {
		return outline, err
	}
	if slices.Contains(users, digest) {
		return nil, status.Errorf(codes.FailedPrecondition, "the workflow %s uses itself, through the files that it uses", name)
	}
	lenders := map[string]*workflow.Workflow{}
	for _, ref := range outline.Uses {
		lender, _, _ := strings.Cut(ref, "@")
		if pins[ref] == "" {
			return nil, status.Errorf(codes.FailedPrecondition, "the workflow %s uses %q, which is not registered", name, ref)
		}
		if lenders[ref], err = c.link(ctx, tenant, lender, pins[ref], pins, append(users, digest)); err != nil {
			return nil, err
		}
	}
	return c.parse(ctx, tenant, name, digest, jsontext.Of(pins), func(ref string) (*workflow.Workflow, error) { return lenders[ref], nil })
}

// parse reads a stored source. The variant tells one library from another in the cache.
func (c *Catalog) parse(ctx context.Context, tenant, name, digest, variant string, library workflow.Library) (*workflow.Workflow, error) {
	if definition, ok := c.parsed.Get(digest + variant); ok {
		return definition, nil
	}
	source, err := c.Source(ctx, tenant, name, digest)
	if err != nil {
		return nil, err
	}
	definition, err := workflow.ParseStored(source, c.limits, library)
	switch {
	case err != nil && library != nil:
		return nil, status.Errorf(codes.FailedPrecondition, "the workflow %s no longer fits the files that it uses:\n%v", name, err)
	case err != nil:
		return nil, status.Errorf(codes.FailedPrecondition, "this build cannot read the workflow %s@%s; upgrade runmesh:\n%v", name, digest, err)
	}
	c.parsed.Add(digest+variant, definition)
	return definition, nil
}
