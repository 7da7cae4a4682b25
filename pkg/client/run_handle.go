package client

import (
	"cmp"
	"context"
	"iter"

	agentv1 "github.com/runmesh/runmesh/gen/go/runmesh/agent/v1"
	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	runv1 "github.com/runmesh/runmesh/gen/go/runmesh/run/v1"
)

// RunHandle has the client's calls about one run. It holds no state, so it never goes stale.
type RunHandle struct {
	ID     string
	client *Client
}

// Run returns the handle of the run with an id, whichever client started it. It makes no call.
func (c *Client) Run(id string) RunHandle {
	return RunHandle{id, c}
}

// Get is [Client.Get].
func (r RunHandle) Get(ctx context.Context) (*runv1.Run, error) {
	return r.client.Get(ctx, r.ID)
}

// Wait is [Client.Wait].
func (r RunHandle) Wait(ctx context.Context) (*runv1.Run, error) {
	return r.client.Wait(ctx, r.ID)
}

// Result is [Client.Result].
func (r RunHandle) Result(ctx context.Context, output any) (*runv1.Run, error) {
	return r.client.Result(ctx, r.ID, output)
}

// Watch is [Client.Watch].
func (r RunHandle) Watch(ctx context.Context, options WatchOptions) iter.Seq2[*eventv1.Event, error] {
	return r.client.Watch(ctx, r.ID, options)
}

// Listen is [Client.Listen].
func (r RunHandle) Listen(ctx context.Context, listeners *Listeners, options WatchOptions) error {
	return r.client.Listen(ctx, r.ID, listeners, options)
}

// Events is [Client.Events].
func (r RunHandle) Events(ctx context.Context, options EventsOptions) iter.Seq2[*eventv1.Event, error] {
	return r.client.Events(ctx, r.ID, options)
}

// Files is [Client.Files].
func (r RunHandle) Files(ctx context.Context) iter.Seq2[*corev1.File, error] {
	return r.client.Files(ctx, r.ID)
}

// Agents is [Client.Agents].
func (r RunHandle) Agents(ctx context.Context) iter.Seq2[*agentv1.Agent, error] {
	return r.client.Agents(ctx, r.ID)
}

// Signal is [Client.Signal].
func (r RunHandle) Signal(ctx context.Context, event string, options SignalOptions) (*runv1.Run, error) {
	return r.client.Signal(ctx, r.ID, event, options)
}

// Steer is [Client.Steer].
func (r RunHandle) Steer(ctx context.Context, agentID, text string) (*runv1.Run, error) {
	return r.client.Steer(ctx, r.ID, agentID, text)
}

// Cancel is [Client.Cancel].
func (r RunHandle) Cancel(ctx context.Context, options CancelOptions) (*runv1.Run, error) {
	return r.client.Cancel(ctx, r.ID, options)
}

// Pause is [Client.Pause].
func (r RunHandle) Pause(ctx context.Context) (*runv1.Run, error) {
	return r.client.Pause(ctx, r.ID)
}

// Resume is [Client.Resume].
func (r RunHandle) Resume(ctx context.Context) (*runv1.Run, error) {
	return r.client.Resume(ctx, r.ID)
}

// Delete is [Client.Delete].
func (r RunHandle) Delete(ctx context.Context) error {
	return r.client.Delete(ctx, r.ID)
}

// Approvals is [Client.Approvals].
func (r RunHandle) Approvals(ctx context.Context) iter.Seq2[*approvalv1.Approval, error] {
	return r.client.Approvals(ctx, r.ID)
}

// ApprovalRef is an approval from [RunHandle.Approvals], which may be that of a run below the handle's,
// or the payload of the run's own approval.requested. With only an id, use the methods of [Client].
type ApprovalRef interface {
	GetId() string
	GetKind() string
}

func (r RunHandle) ownerOf(approval ApprovalRef) (runID string) {
	listed, _ := approval.(*approvalv1.Approval)
	return cmp.Or(listed.GetRunId(), r.ID)
}

// Approval is [Client.Approval].
func (r RunHandle) Approval(ctx context.Context, approval ApprovalRef) (*approvalv1.Approval, error) {
	return r.client.Approval(ctx, r.ownerOf(approval), approval.GetId())
}

// Approve is [Client.Approve].
func (r RunHandle) Approve(ctx context.Context, approval ApprovalRef, options DecisionOptions) error {
	return r.client.Approve(ctx, r.ownerOf(approval), approval.GetId(), options)
}

// Reject is [Client.Reject].
func (r RunHandle) Reject(ctx context.Context, approval ApprovalRef, options DecisionOptions) error {
	return r.client.Reject(ctx, r.ownerOf(approval), approval.GetId(), options)
}

// Revise is [Client.Revise].
func (r RunHandle) Revise(ctx context.Context, approval ApprovalRef, options DecisionOptions) error {
	return r.client.Revise(ctx, r.ownerOf(approval), approval.GetId(), options)
}

// CreateToken is [Client.CreateRunToken].
func (r RunHandle) CreateToken(ctx context.Context, options RunTokenOptions) (*keyv1.CreateRunTokenResponse, error) {
	return r.client.CreateRunToken(ctx, r.ID, options)
}

// Fork is [Client.Fork], and returns the new run's handle.
func (r RunHandle) Fork(ctx context.Context, step string, options ForkOptions) (RunHandle, error) {
	run, err := r.client.Fork(ctx, r.ID, step, options)
	return r.client.Run(run.GetId()), err
}

// Retry is [Client.Retry], and returns the new run's handle.
func (r RunHandle) Retry(ctx context.Context, options RetryOptions) (RunHandle, error) {
	run, err := r.client.Retry(ctx, r.ID, options)
	return r.client.Run(run.GetId()), err
}
