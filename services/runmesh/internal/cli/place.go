package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/shell"
	"github.com/runmesh/runmesh/services/runmesh/internal/mesh"
)

// place is where a mesh on this machine keeps its data and finds its config.
type place struct {
	dataFlag, configFlag string
	// workflowFile, when set, is a file beside which a config may lie.
	workflowFile string
	// resumed, when set, is the run whose config goes before any that lies here.
	resumed *unfinished
}

func (p *place) addFlags(command *cobra.Command) {
	command.Flags().StringVar(&p.dataFlag, "data", "", "keep runs and files in `DIR` (default $RUNMESH_DATA, else the user's data folder)")
	_ = command.MarkFlagDirname("data")
	p.addConfigFlag(command)
}

func (p *place) addConfigFlag(command *cobra.Command) {
	command.Flags().StringVar(&p.configFlag, "config", "", "load the server config from `FILE` (default "+config.DefaultFile+", if there is one)")
	_ = command.MarkFlagFilename("config", yamlExtensions...)
}

func (p *place) dataDir() (string, error) {
	if p.dataFlag != "" {
		return p.dataFlag, nil
	}
	return mesh.DefaultDataDir()
}

// configFile is empty when none is named and none is found.
func (p *place) configFile() string {
	if p.configFlag != "" {
		return p.configFlag
	}
	if p.resumed != nil {
		return p.resumed.Config
	}
	for _, path := range []string{config.DefaultFile, filepath.Join(filepath.Dir(p.workflowFile), config.DefaultFile)} {
		if _, err := os.Lstat(path); err == nil {
			return path
		}
	}
	return ""
}

func (p *place) loadConfig() (*config.Config, error) {
	path := p.configFile()
	if path == "" {
		return config.Default(), nil
	}
	loaded, err := config.Load(path)
	if err != nil {
		return nil, badFile(err)
	}
	return loaded, nil
}

// absolute is empty for no path, and for one that cannot be made absolute.
func absolute(path string) string {
	if path != "" {
		path, _ = filepath.Abs(path)
	}
	return path
}

func (p *place) describeConfig() string {
	if path := p.configFile(); path != "" {
		return path
	}
	if p.resumed != nil {
		return "none (as when the run started)"
	}
	return fmt.Sprintf("none (no %s here)", config.DefaultFile)
}

// limits bounds what a command reads before it knows its server. A broken config file matters only
// to a mesh that loads it, which then says so.
func (p *place) limits() config.Limits {
	if loaded, err := p.loadConfig(); err == nil {
		return loaded.Limits
	}
	return config.Default().Limits
}

// commandLine returns a command, to be pasted into a shell, that works on this same data folder.
func (p *place) commandLine(words ...string) string {
	if p.dataFlag != "" {
		words = append(words, "--data", p.dataFlag)
	}
	return commandLine(words...)
}

func (p *place) watchLine(runID string) string {
	return p.commandLine("runs", "watch", runID)
}

func commandLine(words ...string) string {
	return "runmesh " + shell.Line(words...)
}
