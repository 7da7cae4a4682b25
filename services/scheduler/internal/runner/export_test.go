package runner

// Drivers returns how many runs hold a goroutine.
func (r *Runner) Drivers() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.drivers)
}

// Draining is closed once Drain has been called.
func (r *Runner) Draining() <-chan struct{} {
	return r.draining
}
