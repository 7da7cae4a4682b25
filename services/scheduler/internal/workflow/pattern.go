package workflow

import (
	"embed"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// PatternPrefix starts the names of the ready-made workflows, and of no others.
const PatternPrefix = "pattern-"

//go:embed patterns/*.yaml
var patternFiles embed.FS

// Pattern is a ready-made workflow.
type Pattern struct {
	Source     string
	Definition *Workflow
}

// Patterns returns this build's ready-made workflows, by name. The caller must not change them.
var Patterns = sync.OnceValue(func() map[string]Pattern {
	patterns := map[string]Pattern{}
	paths, _ := fs.Glob(patternFiles, "patterns/*")
	for _, path := range paths {
		source, _ := patternFiles.ReadFile(path)
		definition, err := ParseStored(string(source), config.Default().Limits, nil)
		if err != nil {
			panic(path + ":" + err.Error())
		}
		patterns[definition.Name] = Pattern{string(source), definition}
	}
	return patterns
})

// checkPattern finds at registration what would keep a `workflow` step from starting a pattern.
func (p *parser) checkPattern(step *yamldoc.Node, loans []Loan) {
	ref := step.At("workflow")
	if p.stored || !strings.HasPrefix(ref.Text, PatternPrefix) || strings.Contains(ref.Text, "@") {
		return
	}
	pattern, known := Patterns()[ref.Text]
	if !known {
		p.problems.Add(ref, "unknown pattern %s; %s", ref, yamldoc.Hint(ref.Text, slices.Sorted(maps.Keys(Patterns()))))
		return
	}
	for _, role := range pattern.Definition.Roles {
		if !slices.ContainsFunc(loans, func(loan Loan) bool { return loan.Role == role }) {
			p.problems.Add(ref, "%s must be lent an agent as %q; add `%[2]s: NAME` to the step's `agents:`", ref.Text, role)
		}
	}
	if len(loans)+len(pattern.Definition.Roles) == 0 {
		p.problems.Add(ref, "%s must be lent agents; add `agents: {ROLE: NAME, …}` to the step", ref.Text)
	}
}
