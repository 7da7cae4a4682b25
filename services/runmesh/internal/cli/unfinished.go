package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// unfinishedFolder, in the data folder, has a file for each [unfinished]. Only the process whose
// mesh has the data folder writes to it.
const unfinishedFolder = "unfinished"

// unfinished ties a run that an embedded mesh advanced to that mesh's config. Under another config
// the run could fail for good, for want of a provider or a driver.
type unfinished struct {
	Run string `json:"run"`
	// Config is an absolute path, or empty when there was no config file.
	Config string `json:"config"`
	// Workflow and Key are the run's other name, when it has an idempotency key.
	Workflow string `json:"workflow,omitempty"`
	Key      string `json:"key,omitempty"`
	// Mesh is the gRPC address of the embedded mesh that last advanced it.
	Mesh string `json:"mesh,omitempty"`
}

func (u unfinished) String() string {
	if u.Config == "" {
		return fmt.Sprintf("run %s is unfinished, and was started with no config file", u.Run)
	}
	return fmt.Sprintf("run %s is unfinished, and was started with the config %s", u.Run, u.Config)
}

// uses reports whether path, which is empty for none, is the run's config file.
func (u unfinished) uses(path string) bool {
	if u.Config == "" || path == "" {
		return u.Config == path
	}
	return sameFile(u.Config, path)
}

func (u unfinished) file(dataDir string) string {
	return filepath.Join(dataDir, unfinishedFolder, u.Run+".json")
}

// remember ties the run to a config file, and replaces its record whole.
func (u unfinished) remember(dataDir, configFile string) (err error) {
	if u.Config = configFile; configFile != "" {
		if u.Config, err = filepath.Abs(configFile); err != nil {
			return err
		}
	}
	text, err := json.Marshal(u)
	if err != nil {
		return err
	}
	path := u.file(dataDir)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return mesh.WriteFile(path, text)
}

// forget may fail in silence, since the next watch of the run tries again.
func (u unfinished) forget(dataDir string) {
	_ = os.Remove(u.file(dataDir))
}

func listUnfinished(dataDir string) ([]unfinished, error) {
	folder := filepath.Join(dataDir, unfinishedFolder)
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading the data folder: %w", err)
	}
	var runs []unfinished
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		text, err := os.ReadFile(path)
		if !strings.HasSuffix(path, ".json") || errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var run unfinished
		if err == nil {
			err = json.Unmarshal(text, &run)
		}
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w; delete it, and give that run's config with --config", path, err)
		}
		runs = append(runs, run)
	}
	return runs, nil
}

// findUnfinished returns nil when no run matches.
func findUnfinished(dataDir string, matches func(unfinished) bool) (*unfinished, error) {
	runs, err := listUnfinished(dataDir)
	for _, run := range runs {
		if matches(run) {
			return &run, nil
		}
	}
	return nil, err
}
