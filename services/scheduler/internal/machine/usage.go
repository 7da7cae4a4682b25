package machine

import (
	"cmp"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/event"
)

// usage is a sum of what calls consumed. As JSON it is how outputs show that, with numbers where
// protobuf's JSON would have strings.
type usage struct {
	InputTokens      int64   `json:"inputTokens"`
	OutputTokens     int64   `json:"outputTokens"`
	CacheReadTokens  int64   `json:"cacheReadTokens"`
	CacheWriteTokens int64   `json:"cacheWriteTokens"`
	CostUSD          float64 `json:"costUsd"`
}

func (u *usage) add(more *corev1.Usage) {
	sum := event.Sum(u.proto(), more)
	*u = usage{sum.GetInputTokens(), sum.GetOutputTokens(), sum.GetCacheReadTokens(), sum.GetCacheWriteTokens(), sum.GetCostUsd()}
}

func (u *usage) proto() *corev1.Usage {
	return &corev1.Usage{
		InputTokens: u.InputTokens, OutputTokens: u.OutputTokens,
		CacheReadTokens: u.CacheReadTokens, CacheWriteTokens: u.CacheWriteTokens, CostUsd: u.CostUSD,
	}
}

// ifAny is nil when nothing was consumed, as by most steps and tools.
func (u *usage) ifAny() *corev1.Usage {
	if *u == (usage{}) {
		return nil
	}
	return u.proto()
}

// consumed returns what an attempt consumed, or nil.
func (r Result) consumed() *corev1.Usage {
	var u usage
	u.add(cmp.Or(r.Usage, r.Completion.GetUsage(), r.Exit.GetUsage(), r.Failure.GetUsage(), r.Record.GetUsage()))
	return u.ifAny()
}

// foldUsage counts what an attempt consumed, if the event is the end of one, toward its agent and
// those above, its step, the steps around that and the run.
func (s *State) foldUsage(st *step, e *eventv1.Event) {
	consumed := event.Usage(e)
	if consumed == nil {
		return
	}
	if agents, ok := st.kind.(*agentStep); ok {
		for a := agents.agents[e.GetAgent()]; a != nil; a = a.parent {
			a.usage.add(consumed)
		}
	}
	for ; st != nil; st = st.list.owner {
		st.usage.add(consumed)
	}
	s.usage.add(consumed)
}
