package workflow

import (
	"regexp"
	"time"

	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/sandboxlimit"
	"github.com/runmesh/runmesh/services/internal/yamldoc"
)

// Sandbox is what a workflow asks of its runs' sandboxes.
type Sandbox struct {
	Provider string            `yaml:"provider" doc:"The provider of sandboxes. The default is the server's."`
	Env      map[string]string `yaml:"env" doc:"Environment variables for every command."`
	Models   []string          `yaml:"models" doc:"The models that commands may call through the compatible endpoints. * stands for any text. The default is none."`
	Memory   units.Size        `yaml:"memory" is:"size" doc:"The most memory that the commands may use together, like 512MiB. The default is no limit."`
	Pids     int32             `yaml:"pids" min:"1" doc:"The most processes and threads that the commands may have at once. The default is no limit."`
	CPUs     float64           `yaml:"cpus" min:"0.01" doc:"How many CPUs' worth of time the commands may use together, like 0.5. The default is no limit."`
	Disk     units.Size        `yaml:"disk" is:"size" doc:"The most that the sandbox's files may take up, like 2GiB. The default is no limit."`

	Image       string          `yaml:"image" doc:"The root file system: an OCI image, or a template of the provider. The default is the provider's."`
	From        string          `yaml:"from" doc:"The snapshot to start from: NAME or NAME@VERSION for a workflow's latest, or a run's id."`
	Snapshot    bool            `yaml:"snapshot" doc:"Keep a snapshot of the sandbox when the run completes."`
	Checkpoints *bool           `yaml:"checkpoints" doc:"Keep a checkpoint of the files after each command that changes them. The default is true."`
	ParkAfter   *units.Duration `yaml:"park_after" doc:"How long the run may wait before the sandbox's background processes are ended. The default is 5s, or 15m with a desktop or an MCP server in the sandbox."`
	Desktop     bool            `yaml:"desktop" doc:"Give the sandbox a screen, for the computer tool."`

	NetworkNode  *yamldoc.Node     `yaml:"network" is:"network" doc:"Where commands may connect: deny-all, which is the default, allow-all, or a map with allow and subnets."`
	Placeholders map[string]string `yaml:"placeholders" doc:"Variables that stand in for secrets, for programs that will not start without one."`
	Secrets      []string          `yaml:"secrets" doc:"Secrets that become variables. Each must be stored with allowEnv."`
	// Network is what NetworkNode says, or nil.
	Network *Network
}

func (s *Sandbox) checkLimits(node *yamldoc.Node, problems *yamldoc.Problems) {
	if memory := node.At("memory"); s.Memory > 0 && s.Memory < sandboxlimit.LeastMemory {
		problems.Add(memory, "memory must be at least 4MiB, not %s; write it like 512MiB", memory)
	}
	if disk := node.At("disk"); s.Disk > 0 && s.Disk < sandboxlimit.LeastDisk {
		problems.Add(disk, "disk must be at least 1MiB, not %s; write it like 2GiB", disk)
	}
	if pids := node.At("pids"); s.Pids > sandboxlimit.MostPids {
		problems.Add(pids, "pids must be at most %d, not %s", sandboxlimit.MostPids, pids)
	}
	if cpus := node.At("cpus"); s.CPUs > sandboxlimit.MostCPUs {
		problems.Add(cpus, "cpus must be at most %d, not %s", sandboxlimit.MostCPUs, cpus)
	}
}

var snapshotRef = regexp.MustCompile(`^[a-z0-9_-]+(@[^@\s]+)?$`)

// checkStart checks what the sandbox starts from.
func (s *Sandbox) checkStart(node *yamldoc.Node, problems *yamldoc.Problems) {
	refuseExpression(node.At("image"), "an image's name", problems)
	switch from := node.At("from"); {
	case s.From == "":
	case !snapshotRef.MatchString(s.From):
		problems.Add(from, "%.80q cannot name a snapshot; write a workflow's NAME, NAME@VERSION or a run's id", s.From)
	case s.Image != "":
		problems.Add(from, "a snapshot brings its own image; remove `image` or `from`")
	}
}

// TakesCheckpoints reports whether the workflow leaves checkpoints on.
func (s *Sandbox) TakesCheckpoints() bool {
	return s.Checkpoints == nil || *s.Checkpoints
}

// ParkAfter is how long a run may wait before its sandbox's processes are ended. A screen or an MCP
// server has state that no file holds, so it gets the time that a person may take over an approval.
func (w *Workflow) ParkAfter() time.Duration {
	switch {
	case w.Sandbox.ParkAfter != nil:
		return time.Duration(*w.Sandbox.ParkAfter)
	case w.Sandbox.Desktop || w.servesInSandbox():
		return 15 * time.Minute
	default:
		return 5 * time.Second
	}
}

func (w *Workflow) servesInSandbox() bool {
	for _, server := range w.servers {
		if server.URL == "" {
			return true
		}
	}
	return false
}

// CheckYAML implements yamldoc.Checker.
func (s *Sandbox) CheckYAML(node *yamldoc.Node, problems *yamldoc.Problems) {
	s.checkNetwork(node, problems)
	refuseExpression(node.At("provider"), "a provider's name", problems)
	s.checkLimits(node, problems)
	s.checkStart(node, problems)
	for _, variable := range node.Entries("env") {
		checkVariableName(variable.Key, problems)
		refuseExpression(variable.Value, "the sandbox's env; set it in a step's env", problems)
	}
	if len(s.Models) == 0 {
		return
	}
	for _, model := range node.At("models").Items {
		if model.Kind == yamldoc.Null || model.IsScalar() && model.Text == "" {
			problems.Add(model, `a model's name is empty; write PROVIDER/MODEL, an alias, or a pattern like "local/*"`)
		}
		refuseExpression(model, "a model's name", problems)
	}
}
