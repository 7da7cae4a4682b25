package machine

import (
	"fmt"
	"slices"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

// mostReminders is how often a round's missing report is asked for.
const mostReminders = 2

// round is a stretch of turns that `max_turns` bounds. Without `iterate` a task has one.
type round struct {
	turns, reminders, repairs int32
	// ended counts the rounds that have, from counts those before the latest review, and last is the
	// latest one's report.
	ended, from int32
	last        string
	// answer is the text of the latest turn but those for a report, if it called no tool.
	answer string
}

// count is part of the fold.
func (r *round) count(reason string) {
	switch reason {
	case forReport:
		r.reminders++
	case forRepair:
		r.repairs++
	case forRevision:
		*r = round{turns: 1, ended: r.ended, from: r.ended}
	case forIteration:
		r.turns, r.reminders = 1, 0
	default:
		r.turns++
	}
}

func iterationNotice(definition *workflow.Agent) string {
	if definition.Iterations == 0 {
		return ""
	} else if definition.Runtime != nil {
		return "You work in rounds. " + statusNotice
	}
	return fmt.Sprintf("You work in rounds of up to %d turns. End each round by calling %s. "+
		"Its exit_signal is \"done\" once the whole task is, \"blocked\" if you cannot get further, and otherwise \"continue\".",
		definition.MaxTurns, workflow.ReportStatus)
}

// iterated returns what follows a turn once `iterate` has had its say on why the agent would stop.
func (a *agent) iterated(stop string) sequel {
	if a.definition.Iterations == 0 || slices.Contains([]string{onTool, onExpression, onTokens, onRefusal}, stop) {
		return sequel{stop: stop}
	}
	report := a.report()
	s, signal := sequel{iteration: &eventv1.AgentIteration{Index: a.round.ended}}, decoded[fields](report).text("exit_signal")
	if report != "" {
		s.iteration.Report = &corev1.Json{Text: report}
	}
	switch {
	case signal == "" && stop == "" && a.turn.reason != forReport:
		return sequel{}
	case signal == "" && a.round.reminders < mostReminders && a.definition.Runtime != nil:
		return sequel{next: &eventv1.AgentTurn{Reason: forReport}, request: "This round is over. Use no tool. " + statusNotice}
	case signal == "" && a.round.reminders < mostReminders:
		return sequel{next: &eventv1.AgentTurn{Reason: forReport}, request: "This round is over. Call " + workflow.ReportStatus + " now, and no other tool."}
	case signal == onDone || signal == onBlocked:
		s.stop = signal
	case a.round.ended+1-a.round.from >= a.definition.Iterations:
		s.stop = onMaxIterations
	default:
		s.next = &eventv1.AgentTurn{Reason: forIteration}
		s.request = fmt.Sprintf("Round %d of at most %d begins. Go on with the task.", a.round.ended+2-a.round.from, a.definition.Iterations)
	}
	return s
}

// report returns the latest turn's last status report, or is empty.
func (a *agent) report() string {
	for _, c := range slices.Backward(a.turn.toolCalls) {
		if c.asked.GetName() == workflow.ReportStatus && c.succeeded() {
			return c.arguments
		}
	}
	return a.turn.status
}
