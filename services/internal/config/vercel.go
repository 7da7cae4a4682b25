package config

// Vercel configures the vercel driver.
type Vercel struct{}
