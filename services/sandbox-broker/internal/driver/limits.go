package driver

// Limits are what a sandbox's commands may use together. Zero means no limit.
type Limits struct {
	// Memory is in bytes.
	Memory int64
	// Pids counts processes and threads.
	Pids int
	// CPUs is the seconds of CPU time in each second.
	CPUs float64
	// Disk is the bytes of files.
	Disk int64
}

// Keys returns the workflow's keys of the limits that are set.
func (l Limits) Keys() []string {
	var keys []string
	if l.Memory > 0 {
		keys = append(keys, "sandbox.memory")
	}
	if l.Pids > 0 {
		keys = append(keys, "sandbox.pids")
	}
	if l.CPUs > 0 {
		keys = append(keys, "sandbox.cpus")
	}
	if l.Disk > 0 {
		keys = append(keys, "sandbox.disk")
	}
	return keys
}

// ExhaustedError says which of its sandbox's limits made a command fail.
type ExhaustedError string

func (e ExhaustedError) Error() string { return string(e) }

// UnsupportedError says which part of a Spec a driver can enforce on no host, and what to do.
type UnsupportedError string

func (e UnsupportedError) Error() string { return string(e) }
