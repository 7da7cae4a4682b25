package config

// E2B configures the e2b driver.
type E2B struct{}
