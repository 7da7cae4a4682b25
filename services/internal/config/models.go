package config

// Models configures the model-gateway.
type Models struct {
	// Providers are the providers by name, beside the built-in ones.
	Providers map[string]Provider `yaml:"providers"`
	// Aliases give a name to a list of PROVIDER/MODEL, which are tried in order.
	Aliases map[string][]string `yaml:"aliases"`
}

// Provider is one source of models.
type Provider struct {
	// Kind is the wire format: openai, anthropic or script.
	Kind string `yaml:"kind"`
	// BaseURL is where the provider's API starts.
	BaseURL string `yaml:"base_url"`
	// APIKeyEnv names the variable that holds the key. Without it no key is sent.
	APIKeyEnv string `yaml:"api_key_env"`
	// File holds the turns of a script provider.
	File string `yaml:"file"`
}
