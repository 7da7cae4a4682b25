// Package bundle makes a workflow file of a TypeScript, JavaScript or Python program, and runs none of its code.
package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Extensions are those of the files that may be programs.
var Extensions = []string{"ts", "mts", "js", "mjs", "py"}

// largestFile bounds each of the author's files.
const largestFile = 64 * units.MiB

// IsScript reports whether a file has one of the Extensions.
func IsScript(path string) bool {
	return slices.Contains(Extensions, extensionOf(path))
}

func extensionOf(path string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(path), "."))
}

// These look at no syntax, so that a program with a mistake in it is still found.
var (
	typeScriptSigns = []*regexp.Regexp{
		regexp.MustCompile(`from\s*["']runmesh/code["']`),
		regexp.MustCompile(`\bexport\s+default\b|\bas\s+default\b`),
		regexp.MustCompile(`\b(workflow|setup)\s*([(<]|as\s)`),
	}
	pythonSigns = []*regexp.Regexp{
		regexp.MustCompile(`(?m)^(from|import)\s+runmesh\b`),
		regexp.MustCompile(`(?m)^@[\w.]*\b(workflow|setup)\b|\b(workflow|setup)\s+as\s(?s:.*)^@`),
	}
)

// IsProgram reports whether a script looks as if it defines a workflow, and is not just one that a workflow imports.
func IsProgram(path string) bool {
	text, err := plaintext.Read(path, largestFile)
	signs := typeScriptSigns
	if extensionOf(path) == "py" {
		signs = pythonSigns
	}
	return err == nil && !slices.ContainsFunc(signs, func(sign *regexp.Regexp) bool { return !sign.MatchString(text) })
}

// program is what is read from a script, in either language.
type program struct {
	language string
	settings *value
	// setup is set for a definition that leaves a snapshot.
	setup  bool
	bundle string
}

// Workflow is a program as a workflow file.
type Workflow struct {
	Source string
	// origins are in the order of Source.
	origins []origin
}

// Read bundles a script. Its error is Mistakes if there are any in the author's files.
func Read(path string, limits config.Limits) (*Workflow, error) {
	if _, err := plaintext.Read(path, largestFile); err != nil {
		return nil, err
	}
	read := readTypeScript
	if extensionOf(path) == "py" {
		read = readPython
	}
	p, err := read(path)
	if err != nil {
		return nil, err
	}
	document, err := p.document()
	if err != nil {
		return nil, err
	}
	w := write(document)
	// What is only a little over is left for the server to judge, because its limit may be higher.
	if units.Size(len(w.Source)) > limits.Request() {
		return nil, w.Blame([]yamldoc.Problem{{Message: config.TooLarge("the workflow", "workflow_source", limits.WorkflowSource).Error()}})
	}
	return w, nil
}

func (p *program) document() (*value, error) {
	document, at := p.settings, p.settings.place
	if document.kind != yamldoc.Map {
		return nil, at.mistake(`expected the settings, like {name: "hello"}`)
	}
	for _, key := range []string{"steps", "output"} {
		if given := document.field(key); given != nil {
			return nil, given.key.place.mistake("a program takes no `%s`; it asks for its own steps, and returns its output", key)
		}
	}
	if p.setup {
		if document.field("sandbox") == nil {
			document.set(at.text("sandbox"), at.object())
		}
		if sandbox := document.field("sandbox").value; sandbox.kind == yamldoc.Map && sandbox.field("snapshot") == nil {
			sandbox.set(at.text("snapshot"), &value{place: at, kind: yamldoc.Bool, text: "true"})
		}
	}
	code := at.object().set(at.text("language"), at.text(p.language)).set(at.text("bundle"), at.text(p.bundle))
	step := at.object().set(at.text("id"), at.text("main")).set(at.text("code"), code)
	document.set(at.text("output"), at.text("${{ steps.main }}"))
	return document.set(at.text("steps"), &value{place: at, kind: yamldoc.List, items: []*value{step}}), nil
}

// Blame returns the problems that were found in Source as mistakes in the author's files.
func (w *Workflow) Blame(problems []yamldoc.Problem) Mistakes {
	var mistakes Mistakes
	for _, problem := range problems {
		i, exact := slices.BinarySearchFunc(w.origins, problem.Position, func(o origin, at yamldoc.Position) int { return compare(o.written, at) })
		if !exact {
			i = max(i-1, 0)
		}
		if strings.Contains(problem.Message, "(limits.workflow_source)") {
			problem.Message += fmt.Sprintf("; with all that it imports it has %d KiB, so raise that limit, or install the large packages in a set-up workflow",
				units.Size(len(w.Source))/units.KiB)
		}
		mistakes = append(mistakes, w.origins[i].place.mistake("%s", problem.Message)...)
	}
	return mistakes
}

func compare(a, b yamldoc.Position) int {
	return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
}

// Mistakes are in a program's files, each in its own.
type Mistakes []*yamldoc.Problems

func (m Mistakes) Error() string { return errors.Join(m.Unwrap()...).Error() }

// Unwrap returns each as an error.
func (m Mistakes) Unwrap() []error {
	each := make([]error, len(m))
	for i, mistake := range m {
		each[i] = mistake
	}
	return each
}

// place is one in the author's files.
type place struct {
	file string
	yamldoc.Position
}

func startOf(file string) place {
	return place{file, yamldoc.Position{Line: 1, Column: 1}}
}

func (p place) mistake(format string, args ...any) Mistakes {
	problems := &yamldoc.Problems{File: p.file}
	problems.Add(&yamldoc.Node{Position: p.Position}, format, args...)
	return Mistakes{problems}
}
