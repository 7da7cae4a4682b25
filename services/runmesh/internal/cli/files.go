package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/plaintext"
	"github.com/runmesh/runmesh/services/internal/units"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

var yamlExtensions = []string{"yaml", "yml", "json"}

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
	err          error
}

func readWorkflow(path string, limits config.Limits) workflowFile {
	source, err := readText(path, "workflow_source", limits.WorkflowSource, limits)
	return workflowFile{path, source, err}
}

// readWorkflows reads files, and the workflow files directly in folders.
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
	entries, err := os.ReadDir(dir)
	if err != nil {
		return []workflowFile{{path: dir, err: badFile(err)}}
	}
	var files []workflowFile
	for _, entry := range entries {
		name := entry.Name()
		extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(name), "."))
		if entry.IsDir() || strings.HasPrefix(name, ".") || name == config.DefaultFile || !slices.Contains(yamlExtensions, extension) {
			continue
		}
		file := readWorkflow(filepath.Join(dir, name), limits)
		if file.err == nil && isOtherDocument(file.source, limits) {
			c.note("skipped " + file.path + ", which has neither steps nor agents")
			continue
		}
		files = append(files, file)
	}
	if len(files) == 0 {
		return []workflowFile{{path: dir, err: exitf(exitNotFound, "%s: the folder has no workflow file", dir)}}
	}
	return files
}

// isOtherDocument tells a config, a script or an input from a workflow. A file that does not parse
// may be a workflow, so it is not passed over.
func isOtherDocument(source string, limits config.Limits) bool {
	if units.Size(len(source)) > limits.WorkflowSource {
		return false
	}
	root := yamldoc.Parse(source, yamldoc.Limits{Depth: limits.WorkflowNesting, Expanded: limits.WorkflowExpanded}, new(yamldoc.Problems))
	return root != nil && root.Field("steps").Key == nil && root.Field("agents").Key == nil
}
