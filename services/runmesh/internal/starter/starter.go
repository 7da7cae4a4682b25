// Package starter holds the example with which a new project begins.
package starter

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed files
var embedded embed.FS

// Workflow is the file to run.
const Workflow = "workflow.yaml"

// File is one file of the example.
type File struct {
	Name    string
	Purpose string
}

// Files lists the example.
var Files = []File{
	{Workflow, "an agent that answers a question by running code"},
	{"runmesh.yaml", "the config, which sets up a scripted model so that no key is needed"},
	{"script.yaml", "that model's turns"},
}

// Write puts the example in dir, which it creates. If any of the files is there already it writes
// none, because they work only together, and fails with [fs.ErrExist].
func Write(dir string) error {
	for _, file := range Files {
		path := filepath.Join(dir, file.Name)
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s: %w", path, fs.ErrExist)
		}
	}
	files, err := fs.Sub(embedded, "files")
	if err != nil {
		return err
	}
	err = os.CopyFS(dir, files)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		// Half an example, left by a full disk, would make the next try refuse.
		for _, file := range Files {
			_ = os.Remove(filepath.Join(dir, file.Name))
		}
	}
	return err
}
