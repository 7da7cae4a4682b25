package machine

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/internal/event"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// sandbox is the run's, or a step's own copy. The broker makes one from its checkpoint whenever it
// meets a name that it does not have, so a new name is all that a copy or a rollback takes.
type sandbox struct {
	// name is the number of the event that made it, and is empty for the run's first.
	name       string
	checkpoint *eventv1.SandboxCheckpoint
	// checkpointSeq is the number of the event that has it.
	checkpointSeq int64
	// network is the workflow's, within the scopes of whoever works in it.
	network *workflow.Network
	// asked means that the broker may hold it, and used that a command has completed, so that there
	// must be files. changed means that any call which could change them has had a result.
	asked, used, changed bool
	// writing counts the attempts in flight that may change its files, and writes all that there were.
	writing, writes int
	// broker has had it since the attempt that began with the event placed. attempts counts all that began in it.
	broker   string
	placed   int64
	attempts int
	// baseless is set for a copy of files that no checkpoint has.
	baseless bool
}

// sandboxOf returns the sandbox that a step works in. The step may be nil.
func (s *State) sandboxOf(st *step) *sandbox {
	for ; st != nil; st = st.list.owner {
		if st.sandbox != nil {
			return st.sandbox
		}
	}
	return &s.sandbox
}

// sandboxFor returns the sandbox of the call that an event of a step is about.
func (s *State) sandboxFor(st *step, e *eventv1.Event) *sandbox {
	if agents, ok := st.kind.(*agentStep); ok {
		if a := agents.agents[e.GetAgent()]; a != nil {
			return cmp.Or(a.sandbox, s.enclosing(a))
		}
	}
	return s.sandboxOf(st)
}

// copyOf is part of the fold.
func (s *State) copyOf(b *sandbox) *sandbox {
	return &sandbox{name: strconv.FormatInt(s.seq, 10), checkpoint: b.checkpoint, network: b.network, used: b.used, changed: b.changed, baseless: !b.restorable()}
}

// retire is part of the fold. It has a sandbox closed that the run will not use again.
func (s *State) retire(b *sandbox) {
	if b != nil && b.asked {
		s.leaveBehind(Chore{ID: "retire " + cmp.Or(b.name, "first"), CloseSandbox: s.closeRequest(b)})
	}
}

func (s *State) closeRequest(b *sandbox) *brokerv1.CloseSandboxRequest {
	return &brokerv1.CloseSandboxRequest{Tenant: s.tenant, RunId: s.id, Name: b.name, Provider: s.providerOf(b)}
}

// sandboxChores returns those that are about the run as a whole.
func (s *State) sandboxChores() []Chore {
	switch ended := event.Final(s.final); {
	case ended && s.sandbox.asked:
		request := s.closeRequest(&s.sandbox)
		request.Ended, request.DiscardSnapshot = true, s.snapshotInVain()
		return []Chore{{ID: "close", After: snapshotChore, CloseSandbox: request}}
	case ended:
	case s.snapshot == snapshotStarted:
		return []Chore{{ID: snapshotChore, Snapshot: s.snapshotRequest(), Home: s.sandbox.home()}}
	case s.parking.parked != nil:
		return []Chore{s.parkChore()}
	}
	return nil
}

// providerOf keeps a run with the provider that has its files, even if the server's default changes.
func (s *State) providerOf(b *sandbox) string {
	return cmp.Or(s.definition.Sandbox.Provider, b.checkpoint.GetProvider())
}

// inSandbox returns the request that runs a command in its step's sandbox.
func (s *State) inSandbox(c *call, command *brokerv1.Command) Call {
	if models := s.definition.Sandbox.Models; len(models) > 0 {
		command.ModelCaller = s.payer(c)
		command.ModelCaller.Models = models
	}
	return Call{Command: &brokerv1.RunCommandRequest{Sandbox: s.sandboxSpec(s.sandboxFor(c.step, c.start)), Command: command}}
}

func (s *State) sandboxSpec(b *sandbox) *brokerv1.Sandbox {
	asked := s.definition.Sandbox
	spec := &brokerv1.Sandbox{
		Name: b.name, Used: b.used, Checkpoint: b.checkpoint, NoCheckpoints: !asked.TakesCheckpoints(),
		Provider: s.providerOf(b), Image: asked.Image, From: asked.From, Desktop: asked.Desktop,
		Env: s.sandboxEnv(), Secrets: asked.Secrets, Network: networkSpec(b.network), Attachments: slices.Clip(s.files),
	}
	if asked.Memory != 0 || asked.Pids != 0 || asked.CPUs != 0 || asked.Disk != 0 {
		spec.Limits = &sandboxv1.Limits{Memory: int64(asked.Memory), Pids: asked.Pids, Cpus: asked.CPUs, Disk: int64(asked.Disk)}
	}
	return spec
}

// sandboxes returns the run's, and then the copies that are in use.
func (s *State) sandboxes() []*sandbox {
	all := []*sandbox{&s.sandbox}
	for _, st := range s.openSteps() {
		all = append(all, st.sandbox)
		for _, id := range slices.Sorted(maps.Keys(st.agents())) {
			all = append(all, st.agents()[id].sandbox)
		}
	}
	return slices.DeleteFunc(all, func(b *sandbox) bool { return b == nil })
}

// Checkpoint returns the id of the one that has the files of the run's sandbox, or of that in which an open
// step or an agent works. It is empty while no command has left any.
func (s *State) Checkpoint(id string) (string, error) {
	path, _, _ := strings.Cut(id, "/")
	b := &s.sandbox
	if st := s.open[path]; st != nil {
		b = s.sandboxFor(st, &eventv1.Event{Agent: id})
	} else if id != "" {
		return "", refuse(TooLate, "the step %.200q is not under way at the event %d", id, s.seq)
	}
	if !b.restorable() {
		return "", refuse(TooLate, "the sandbox's files at the event %d have no checkpoint; its provider takes none, or the workflow has `checkpoints: false`", s.seq)
	}
	return b.checkpoint.GetId(), nil
}
