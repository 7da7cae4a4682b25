package workers

import (
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	workerv1 "github.com/runmesh/runmesh/gen/go/runmesh/worker/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/internal/filestore"
	"github.com/runmesh/runmesh/services/scheduler/internal/machine"
)

// mostAttachments bounds those of one result, each of which the journal names.
const mostAttachments = 1000

// assembler joins the parts of a stream's results, one result at a time.
type assembler struct {
	limit units.Size

	id   string
	size units.Size
	text []byte
}

// add returns a result, which lacks its ticket, once it is whole.
func (a *assembler) add(part *workerv1.Result) (result machine.Result, whole bool, err error) {
	if a.id != "" && a.id != part.GetId() {
		return result, false, status.Error(codes.InvalidArgument, "a Result with `more` must be followed by the rest of it before any other Result")
	}
	a.id, a.size = part.GetId(), a.size+units.Size(len(part.GetJson()))
	if a.size <= a.limit {
		a.text = append(a.text, part.GetJson()...)
	}
	if part.GetMore() {
		return result, false, nil
	}
	switch outcome := part.GetOutcome().(type) {
	case *workerv1.Result_Error:
		result.Failure = &effectv1.Failure{Error: fault.Workflow(fault.ToolFailed, "%s", outcome.Error), ToolError: true}
	case *workerv1.Result_TimedOut:
		result = timedOut()
	default:
		result = a.value()
	}
	*a = assembler{limit: a.limit}
	return result, true, nil
}

func (a *assembler) value() machine.Result {
	if a.size > a.limit {
		return failed(fault.Workflow(fault.TooLarge, "%v", config.TooLarge("the worker's result", "step_output", a.limit)))
	}
	text, err := jsontext.Compact(string(a.text))
	if err != nil {
		return failed(fault.Workflow(fault.InvalidOutput, "the worker's result is not JSON: %v", err))
	}
	return machine.Result{Value: &corev1.Json{Text: text}}
}

// withFiles adds to a result the files that its worker named, as the store describes them. Its
// error ends the stream, so that the worker sends the result again.
func (h *Hub) withFiles(s *session, result machine.Result, ids []string) (machine.Result, error) {
	if result.Value == nil {
		return result, nil
	}
	if len(ids) > mostAttachments {
		return failed(fault.Workflow(fault.TooLarge, "the worker attached %d files, and the limit is %d; put them in an archive", len(ids), mostAttachments)), nil
	}
	for i, id := range ids {
		if slices.Contains(ids[:i], id) {
			continue
		}
		file, _, err := h.files.Get(s.ctx, s.worker.Tenant, id)
		if errors.Is(err, filestore.ErrNotFound) {
			return failed(fault.Workflow(fault.InvalidOutput, "the worker attached %.80q, and there is no such file; upload it first", id)), nil
		} else if err != nil {
			return result, status.Errorf(codes.Unavailable, "checking a result's attachments: %v", err)
		}
		result.Attachments = append(result.Attachments, file)
	}
	return result, nil
}

func failed(err *corev1.Error) machine.Result {
	return machine.Result{Failure: &effectv1.Failure{Error: err}}
}

func timedOut() machine.Result {
	return failed(fault.Workflow(fault.Timeout, "the worker did not finish the call within its time-out"))
}

// undelivered has the run make another attempt with no question asked, since this one did nothing.
func undelivered() machine.Result {
	result := failed(fault.Engine(fault.Scheduler, fault.Failed, "the worker's stream broke before the call reached it"))
	result.Failure.Transient = true
	return result
}
