package stored

import (
	"net/http"
	"regexp"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

const (
	// verdictLife lets a server that is given a better model, or that failed by chance, be tried again.
	verdictLife  = time.Hour
	mostVerdicts = 10_000
	// cannotSee is the one reason for all that a model does not take, so that a prompt which is sent
	// again without its files is the start of the next.
	cannotSee = "this model does not take it"
)

var (
	refusals = []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity}
	// aboutMedia is needed to suspect media with any other status. llama.cpp answers 500.
	aboutMedia = regexp.MustCompile(`(?i)\bimage|multi-?modal|vision\b|content (part )?type|\bpdf`)
	// aboutTheseFiles tells of a server that reads media, and could not take these.
	aboutTheseFiles = regexp.MustCompile(`(?i)too (large|long|many|big)|exceed|context (length|size|window)|at most [1-9]|decode|corrupt`)
)

// subject is a capability or a file's id. Each tenant has its own verdicts, so that one's bad file
// cannot take another's images away.
type subject struct {
	tenant, model, what string
}

type verdict struct {
	taken bool
	at    time.Time
}

// verdicts are what models have lately taken and refused.
type verdicts struct {
	*lru.Cache[subject, verdict]
}

func newVerdicts() *verdicts {
	cache, _ := lru.New[subject, verdict](mostVerdicts)
	return &verdicts{cache}
}

func (f *Filled) judge(what string, taken bool) {
	f.library.verdicts.Add(subject{f.viewer.Tenant, f.viewer.Model, what}, verdict{taken, time.Now()})
}

func (f *Filled) judged(what string, taken bool) bool {
	v, found := f.library.verdicts.Get(subject{f.viewer.Tenant, f.viewer.Model, what})
	return found && v.taken == taken && time.Since(v.at) < verdictLife
}

// objection returns why the model is not to be given a file, or "".
func (f *Filled) objection(e *entry) string {
	if !f.viewer.Can[e.capability()] || f.judged(string(e.capability()), false) || f.judged(e.media.GetFileId(), false) {
		return cannotSee
	}
	return ""
}

// Taken notes that the model has answered the prompt.
func (f *Filled) Taken() {
	for _, e := range f.shown() {
		f.judge(string(e.capability()), true)
		f.judge(e.media.GetFileId(), true)
	}
}

// New reports whether the prompt's first messages have a file that the model may not have had before.
func (f *Filled) New(messages int) bool {
	return slices.ContainsFunc(f.shown(), func(e *entry) bool { return e.message < messages && !f.judged(e.media.GetFileId(), true) })
}

// Withdraw takes out of the prompt the files that the model may have refused it for: those that it
// has not taken before, or else all. It returns nil if there are none, and otherwise what to call
// when the model has answered without them.
func (f *Filled) Withdraw(failure *provider.Error) (confirm func()) {
	suspects := f.shown()
	refused := slices.Contains(refusals, failure.Status) ||
		(failure.Status == http.StatusNotFound || failure.Status == http.StatusInternalServerError) && aboutMedia.MatchString(failure.Message)
	if !refused || len(suspects) == 0 {
		return nil
	}
	if fresh := slices.DeleteFunc(f.shown(), func(e *entry) bool { return f.judged(e.media.GetFileId(), true) }); len(fresh) > 0 {
		suspects = fresh
	}
	for _, e := range suspects {
		e.flaw = cannotSee
	}
	f.write()
	anyFile := f.viewer.Assumed && failure.Status != http.StatusRequestEntityTooLarge && !aboutTheseFiles.MatchString(failure.Message)
	// Of a mixture, the fault may have been either kind's alone.
	oneKind := !slices.ContainsFunc(suspects, func(e *entry) bool { return e.capability() != suspects[0].capability() })
	return func() {
		if kind := string(suspects[0].capability()); anyFile && oneKind && !f.judged(kind, true) {
			f.judge(kind, false)
		}
		for _, e := range suspects {
			f.judge(e.media.GetFileId(), false)
		}
	}
}
