package api

import (
	"context"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/direct"
)

// Processes is the ProcessService.
type Processes struct {
	sandboxv1.UnimplementedProcessServiceServer

	Direct *direct.Sandboxes
	// Limit bounds an output that is held whole.
	Limit units.Size
}

// RunProcess implements the ProcessService.
func (p *Processes) RunProcess(ctx context.Context, request *sandboxv1.RunProcessRequest) (*sandboxv1.RunProcessResponse, error) {
	reply := &sandboxv1.RunProcessResponse{}
	var overflow error
	err := p.Direct.Exec(ctx, named(ctx, request), request.GetCommand(), func(event *sandboxv1.ProcessEvent) error {
		if reply.Exit = event.GetExit(); reply.GetExit() == nil && event.GetOffset() > int64(p.Limit) {
			overflow = config.TooLarge("the command's output", "step_output", p.Limit)
			return overflow
		}
		reply.Stdout, reply.Stderr = append(reply.Stdout, event.GetStdout()...), append(reply.Stderr, event.GetStderr()...)
		return nil
	})
	if overflow != nil {
		reply.Exit, err = &sandboxv1.ProcessExit{Code: -1, Error: fault.Workflow(fault.TooLarge, "%v", overflow)}, nil
	}
	return reply, err
}

// ExecProcess implements the ProcessService.
func (p *Processes) ExecProcess(request *sandboxv1.ExecProcessRequest, stream sandboxv1.ProcessService_ExecProcessServer) error {
	ctx := stream.Context()
	return p.Direct.Exec(ctx, named(ctx, request), request.GetCommand(), func(event *sandboxv1.ProcessEvent) error {
		return stream.Send(&sandboxv1.ExecProcessResponse{Event: event})
	})
}

// StartProcess implements the ProcessService.
func (p *Processes) StartProcess(ctx context.Context, request *sandboxv1.StartProcessRequest) (*sandboxv1.StartProcessResponse, error) {
	process, err := p.Direct.Start(ctx, named(ctx, request), request.GetCommand())
	if err != nil {
		return nil, err
	}
	return &sandboxv1.StartProcessResponse{Process: process.Describe()}, nil
}

// WatchProcess implements the ProcessService.
func (p *Processes) WatchProcess(request *sandboxv1.WatchProcessRequest, stream sandboxv1.ProcessService_WatchProcessServer) error {
	ctx := stream.Context()
	process, err := p.Direct.Process(ctx, named(ctx, request), request.GetProcessId())
	if err != nil {
		return err
	}
	return process.Watch(ctx, request.GetOffset(), func(event *sandboxv1.ProcessEvent) error {
		return stream.Send(&sandboxv1.WatchProcessResponse{Event: event})
	})
}

// ListProcesses implements the ProcessService.
func (p *Processes) ListProcesses(ctx context.Context, request *sandboxv1.ListProcessesRequest) (*sandboxv1.ListProcessesResponse, error) {
	all, err := p.Direct.Processes(ctx, named(ctx, request))
	reply := &sandboxv1.ListProcessesResponse{}
	for _, process := range all {
		reply.Processes = append(reply.Processes, process.Describe())
	}
	return reply, err
}

// SendProcessInput implements the ProcessService.
func (p *Processes) SendProcessInput(ctx context.Context, request *sandboxv1.SendProcessInputRequest) (*sandboxv1.SendProcessInputResponse, error) {
	process, err := p.Direct.Process(ctx, named(ctx, request), request.GetProcessId())
	if err != nil {
		return nil, err
	}
	return &sandboxv1.SendProcessInputResponse{}, process.Send(ctx, request.GetData(), request.GetClose())
}

// KillProcess implements the ProcessService.
func (p *Processes) KillProcess(ctx context.Context, request *sandboxv1.KillProcessRequest) (*sandboxv1.KillProcessResponse, error) {
	process, err := p.Direct.Process(ctx, named(ctx, request), request.GetProcessId())
	if err != nil {
		return nil, err
	}
	killed, err := process.Kill(ctx)
	return &sandboxv1.KillProcessResponse{Process: process.Describe(), Killed: killed}, err
}
