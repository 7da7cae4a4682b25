package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/internal/plaintext"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/runmesh/internal/bundle"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

var (
	yamlExtensions     = []string{"yaml", "yml", "json"}
	workflowExtensions = slices.Concat(yamlExtensions, bundle.Extensions)
)

// readText reads a file that a limit bounds. What is only a little over is left for the server to
// judge, because its limit may be higher and the file may shrink once it is decoded.
func readText(path, limitKey string, limit units.Size, limits config.Limits) (string, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return "", badFile(err)
	case info.IsDir():
		return "", usagef("%s is a folder; name a file in it", path)
	case units.Size(info.Size()) > limits.Request():
		return "", badFile(config.TooLarge(path, limitKey, limit))
	}
	text, err := plaintext.Read(path, limits.Request())
	if err != nil {
		return "", badFile(err)
	}
	return text, nil
}

// workflowFile is a file that was read, or the reason why it could not be.
type workflowFile struct {
	path, source string
	// program is set when the source was made from one.
	program *bundle.Workflow
	err     error
}

func readWorkflow(path string, limits config.Limits) workflowFile {
	if bundle.IsScript(path) {
		program, err := bundle.Read(path, limits)
		if err != nil {
			return workflowFile{path: path, err: badFile(err)}
		}
		return workflowFile{path: path, source: program.Source, program: program}
	}
	source, err := readText(path, "workflow_source", limits.WorkflowSource, limits)
	return workflowFile{path: path, source: source, err: err}
}

// blame puts the file's path on an error from parsing it, if there is one.
func (f workflowFile) blame(err error) error {
	if problems, ok := errors.AsType[*yamldoc.Problems](err); ok && f.program != nil {
		return badFile(f.program.Blame(problems.List))
	} else if ok {
		problems.File = f.path
		return badFile(problems)
	}
	if err != nil {
		return usagef("%s: %w", f.path, err)
	}
	return nil
}

// readWorkflows reads files, and the workflow files in folders and below them.
func (c console) readWorkflows(paths []string, limits config.Limits) []workflowFile {
	var files []workflowFile
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			files = append(files, c.readFolder(path, limits)...)
		} else {
			files = append(files, readWorkflow(path, limits))
		}
	}
	return files
}

func (c console) readFolder(dir string, limits config.Limits) []workflowFile {
	files, others := scanFolder(dir, limits, func(string) {})
	for _, path := range others {
		c.note("skipped " + path + ", which has no steps, agents or tools")
	}
	if len(files) == 0 {
		return []workflowFile{{path: dir, err: exitf(exitNotFound, "%s: the folder has no workflow file", dir)}}
	}
	return files
}

// scanFolder returns the workflow files in a folder and below it, and the paths of the other
// documents. It tells enter of each folder before it reads that.
func scanFolder(dir string, limits config.Limits, enter func(folder string)) (files []workflowFile, others []string) {
	enter(dir)
	entries, err := os.ReadDir(dir)
	if err != nil {
		return []workflowFile{{path: dir, err: badFile(err)}}, nil
	}
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case passedOver(path, entry):
		case entry.IsDir():
			below, othersBelow := scanFolder(path, limits, enter)
			files, others = append(files, below...), append(others, othersBelow...)
		case mayBeWorkflow(path, entry):
			if file := readWorkflow(path, limits); file.err == nil && isOtherDocument(file.source, limits) {
				others = append(others, path)
			} else {
				files = append(files, file)
			}
		}
	}
	return files, others
}

// passedOver reports whether a search of a folder leaves an entry out. A data folder holds what
// sandboxes wrote, which must not become a workflow.
func passedOver(path string, entry fs.DirEntry) bool {
	name := entry.Name()
	return strings.HasPrefix(name, ".") || name == config.DefaultFile || ofPackageTools.MatchString(name) || entry.IsDir() && mesh.IsDataDir(path)
}

// ofPackageTools matches what lies beside a program, and may be too large or too odd to be known for no workflow.
var ofPackageTools = regexp.MustCompile(`^(node_modules|site-packages|__pycache__|package(-lock)?\.json|pnpm-lock\.yaml|[jt]sconfig(\..+)?\.json)$`)

func mayBeWorkflow(path string, entry fs.DirEntry) bool {
	switch {
	case entry.Type()&^fs.ModeSymlink != 0:
		return false
	case bundle.IsScript(path):
		return bundle.IsProgram(path) && !isCompiled(path)
	default:
		return hasWorkflowExtension(path) && !strings.HasSuffix(path, recordingSuffix)
	}
}

// isCompiled reports whether a file is JavaScript that has its TypeScript beside it.
func isCompiled(path string) bool {
	stem, isJavaScript := strings.CutSuffix(path, "js")
	_, err := os.Stat(stem + "ts")
	return isJavaScript && err == nil
}

func sameFile(one, other string) bool {
	oneInfo, oneErr := os.Stat(one)
	otherInfo, otherErr := os.Stat(other)
	return oneErr == nil && otherErr == nil && os.SameFile(oneInfo, otherInfo)
}

func hasWorkflowExtension(path string) bool {
	return slices.Contains(workflowExtensions, strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")))
}

// isOtherDocument tells a config, a script or an input from a workflow. A file that does not parse
// may be a workflow, so it is not passed over.
func isOtherDocument(source string, limits config.Limits) bool {
	root := parseDocument(source, limits)
	return root != nil && !isWorkflow(root)
}

// parseDocument returns nil for a text that does not parse within a workflow's limits.
func parseDocument(source string, limits config.Limits) *yamldoc.Node {
	if units.Size(len(source)) > limits.WorkflowSource {
		return nil
	}
	return yamldoc.Parse(source, yamldoc.Limits{Depth: limits.WorkflowNesting, Expanded: limits.WorkflowExpanded}, new(yamldoc.Problems))
}

func isWorkflow(root *yamldoc.Node) bool {
	return root.Field("steps").Key != nil || root.Field("agents").Key != nil || root.Field("tools").Key != nil
}
