package scheduler

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	approvalv1 "github.com/runmesh/runmesh/gen/go/runmesh/approval/v1"
	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	modelv1 "github.com/runmesh/runmesh/gen/go/runmesh/model/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	gatewayv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/gateway/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/journal"
	"github.com/runmesh/runmesh/services/internal/topology"
)

// parrot is a model that obeys the last message: "call TOOL ARGUMENTS" or "fail". To anything
// else it answers with how many messages it was given. Each answer costs ten cents.
type parrot struct {
	gatewayv1.UnimplementedModelServiceServer
}

func (parrot) Generate(_ context.Context, request *gatewayv1.GenerateRequest) (*gatewayv1.GenerateResponse, error) {
	messages := request.GetPrompt().GetMessages()
	if len(messages) == 0 {
		return nil, status.Error(codes.NotFound, "no such attempt")
	}
	answer := &modelv1.Part{Content: &modelv1.Part_Text{Text: fmt.Sprint("heard ", len(messages))}}
	switch words := strings.SplitN(messages[len(messages)-1].GetParts()[0].GetText(), " ", 3); words[0] {
	case "fail":
		return &gatewayv1.GenerateResponse{Result: &gatewayv1.GenerateResponse_Failure{Failure: &effectv1.Failure{Error: fault.Workflow(fault.ModelFailed, "as told")}}}, nil
	case "call":
		answer.Content = &modelv1.Part_ToolCall{ToolCall: &modelv1.ToolCall{Id: "c", Name: words[1], Arguments: &corev1.Json{Text: words[2]}}}
	}
	return &gatewayv1.GenerateResponse{Result: &gatewayv1.GenerateResponse_Completion{Completion: &gatewayv1.Completion{
		Message: &modelv1.Message{Role: modelv1.Role_ROLE_ASSISTANT, Parts: []*modelv1.Part{answer}},
		Usage:   &corev1.Usage{OutputTokens: 1, CostUsd: 0.1},
	}}}, nil
}

// saver is a sandbox-broker whose every tool call makes an image, with an id after the tool's kind.
type saver struct {
	brokerv1.UnimplementedToolServiceServer
	brokerv1.UnimplementedCommandServiceServer
}

func (saver) CallTool(_ context.Context, request *brokerv1.CallToolRequest) (*brokerv1.CallToolResponse, error) {
	id := "read"
	if request.GetCall().GetSave() != nil {
		id = "saved"
	}
	return &brokerv1.CallToolResponse{
		Result: &brokerv1.CallToolResponse_Value{Value: &corev1.Json{Text: "{}"}}, Attachments: []*corev1.File{{Id: id, Name: id, MimeType: "image/png"}},
	}, nil
}

func (saver) CloseSandbox(context.Context, *brokerv1.CloseSandboxRequest) (*brokerv1.CloseSandboxResponse, error) {
	return &brokerv1.CloseSandboxResponse{}, nil
}

// awaitEvent returns a run's nth event of a type, counted from 1.
func (f *surrounded) awaitEvent(run, kind string, nth int) (found *eventv1.Event) {
	enough := errors.New("enough")
	require.ErrorIs(f.t, f.commits.Follow(f.ctx, 0, func(commit *journal.Commit) error {
		if commit.RunID() != run {
			return nil
		}
		events, err := f.commits.Events(f.ctx, commit)
		for _, found = range events {
			if found.GetType() == kind {
				if nth--; nth == 0 {
					return enough
				}
			}
		}
		return err
	}), enough)
	return found
}

// awaitApproval returns the id of a run's nth approval.
func (f *surrounded) awaitApproval(run string, nth int) string {
	return f.awaitEvent(run, "approval.requested", nth).GetApprovalRequested().GetId()
}

func (f *surrounded) approve(run string, nth int) {
	_, err := f.approvals.Approve(f.ctx, &approvalv1.ApproveRequest{RunId: run, Id: f.awaitApproval(run, nth), Comment: "yes"})
	require.NoError(f.t, err)
}

// awaitQueue returns once a run has its place in a queue of slots, which no event tells.
func (f *surrounded) awaitQueue(run string) {
	consumer, err := f.JetStream.OrderedConsumer(f.ctx, topology.SlotsStream, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{topology.SlotSubject("*", "*", run)},
	})
	require.NoError(f.t, err)
	_, err = consumer.Next()
	require.NoError(f.t, err)
}
