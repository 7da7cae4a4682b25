package route

import (
	"strings"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// longestName bounds what a caller can make us keep of a model's name.
const longestName = 256

// faultOf returns a failure as runs and records have it.
func faultOf(failure *provider.Error) *corev1.Error {
	switch failure.Class {
	case provider.OverBudget:
		return fault.Workflow(fault.BudgetExceeded, "%s", failure.Message)
	case provider.Forbidden:
		return fault.Workflow(fault.Denied, "%s", failure.Message)
	case provider.BadRequest:
		return fault.Workflow(fault.ModelFailed, "%s", failure.Message)
	default:
		return fault.Engine(fault.ModelGateway, fault.ModelFailed, "%s", failure.Message)
	}
}

// shown returns a model's name as a record can hold it.
func shown(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), longestName)], "")
}
