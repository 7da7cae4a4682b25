package workflow

import "time"

// Sandbox sets up the sandbox of each run. Nothing in it takes expressions.
type Sandbox struct {
	// Provider is a driver, by default the server's. Image is an OCI image or the provider's template.
	Provider string `key:"provider"`
	Image    string `key:"image"`
	// Env is for every command.
	Env map[string]string `key:"env"`
	// Models are those that commands may call, where * stands for any text.
	Models []string `key:"models"`

	// Memory and Disk are sizes like "512MiB". Each of the four limits defaults to none.
	Memory string  `key:"memory"`
	Disk   string  `key:"disk"`
	PIDs   int     `key:"pids"`
	CPUs   float64 `key:"cpus"`

	// From is the snapshot to start from: NAME, NAME@VERSION or a run's id.
	From string `key:"from"`
	// Snapshot keeps one when the run completes.
	Snapshot bool `key:"snapshot"`
	// Checkpoints keeps the files after each command, and defaults to true.
	Checkpoints *bool `key:"checkpoints"`
	// ParkAfter is how long the run may wait before its background processes are ended.
	ParkAfter *time.Duration `key:"park_after"`
	// Desktop gives the sandbox a screen.
	Desktop bool `key:"desktop"`

	Network *Network `key:"network"`
	// Placeholders are variables that stand in for secrets.
	Placeholders map[string]string `key:"placeholders"`
	// Secrets become variables. Each must be stored with allowEnv.
	Secrets []string `key:"secrets"`
}

// Network says where commands may connect. An empty one is deny-all, and the host "*" is allow-all.
type Network struct {
	// Allow has hosts like api.example.com, *.example.com or example.com:8443.
	Allow map[string]Host `key:"allow"`
	// AllowSubnets may be reached with no name. DenySubnets never are, whatever name leads there.
	AllowSubnets []string `key:"subnets.allow"`
	DenySubnets  []string `key:"subnets.deny"`
}

// Host is what happens to the requests to an allowed host.
type Host struct {
	// Headers are added outside the sandbox. $NAME is a secret, and basic:USER:$NAME is HTTP Basic.
	Headers map[string]string `key:"headers"`
}
