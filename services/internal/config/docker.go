package config

// Docker configures the docker driver.
type Docker struct{}
