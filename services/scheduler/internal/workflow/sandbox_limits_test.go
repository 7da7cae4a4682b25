package workflow_test

import "testing"

func TestMistakesInSandboxLimits(t *testing.T) {
	for limit, want := range map[string]string{
		"memory: 512":   "2:19: memory must be at least 4MiB",
		"memory: 0":     `2:19: "0" is not a size`,
		"memory: lots":  `2:19: "lots" is not a size`,
		"pids: 0":       "2:17: pids must be at least 1",
		"pids: 1.5":     "2:17: expected a whole number",
		"pids: 5000000": "2:17: pids must be at most 4194304",
		"cpus: 0":       "2:17: cpus must be at least 0.01",
		"cpus: 1e9":     "2:17: cpus must be at most 8192",
	} {
		assertOneMistake(t, "sandbox: {"+limit+"}\n"+oneStep, want)
	}
}
