package config

// Workers configures how calls are handed to workers.
type Workers struct{}

func defaultWorkers() Workers {
	return Workers{}
}
