package machine

import (
	"slices"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
)

// sandboxUse is how far a run has come with its sandbox.
type sandboxUse int

const (
	sandboxUntouched sandboxUse = iota
	// sandboxAsked means that a call has started after which the broker may hold a sandbox or a session.
	sandboxAsked
	// sandboxUsed means that a command has completed, so the sandbox's files must exist.
	sandboxUsed
)

func (s *State) noteSandbox(use sandboxUse) {
	s.sandbox = max(s.sandbox, use)
}

// inSandbox returns the request that runs a command in the run's sandbox.
func (s *State) inSandbox(c *call, command *brokerv1.Command) Call {
	if models := s.definition.Sandbox.Models; len(models) > 0 {
		command.ModelCaller = s.payer(c)
		command.ModelCaller.Models = models
	}
	return Call{Command: &brokerv1.RunCommandRequest{Sandbox: s.sandboxSpec(), Command: command}}
}

func (s *State) sandboxSpec() *brokerv1.Sandbox {
	return &brokerv1.Sandbox{
		Provider: s.definition.Sandbox.Provider, Env: s.sandboxEnv(), Attachments: slices.Clip(s.files), Used: s.sandbox == sandboxUsed,
		Network: networkSpec(s.definition.Sandbox.Network), Secrets: s.definition.Sandbox.Secrets,
		Limits: s.sandboxLimits(),
	}
}

func (s *State) sandboxLimits() *sandboxv1.Limits {
	asked := s.definition.Sandbox
	if asked.Memory == 0 && asked.Pids == 0 && asked.CPUs == 0 {
		return nil
	}
	return &sandboxv1.Limits{Memory: int64(asked.Memory), Pids: asked.Pids, Cpus: asked.CPUs}
}

// commandOutput is what a command gave, as a step's output or a tool's result shows it.
type commandOutput struct {
	Stdout      string       `json:"stdout"`
	Stderr      string       `json:"stderr"`
	ExitCode    int32        `json:"exit_code"`
	Attachments []attachment `json:"attachments,omitzero"`
}

func outputOf(exit *brokerv1.Exit) commandOutput {
	return commandOutput{string(exit.GetStdout()), string(exit.GetStderr()), exit.GetCode(), attachmentsOf(exit.GetAttachments())}
}
