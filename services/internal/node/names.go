package node

// The services' names, which their certificates carry.
const (
	Scheduler     = "scheduler"
	SandboxBroker = "sandbox-broker"
	ModelGateway  = "model-gateway"
	EventFanout   = "event-fanout"
	APIGateway    = "api-gateway"
)
