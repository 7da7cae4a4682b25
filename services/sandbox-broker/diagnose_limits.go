package sandboxbroker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
)

// limitChecks are tried one by one, because a host can have some controllers and lack others.
var limitChecks = []struct {
	name   string
	limits driver.Limits
}{
	{"memory limit", driver.Limits{Memory: 64 << 20}},
	{"process limit", driver.Limits{Pids: 16}},
	{"CPU limit", driver.Limits{CPUs: 0.1}},
	{"disk limit", driver.Limits{Disk: 64 << 20}},
}

// probeLimits says which limits a workflow can set.
func probeLimits(ctx context.Context, provider driver.Driver) []Finding {
	var findings []Finding
	for _, check := range limitChecks {
		finding := Finding{Name: check.name, OK: true, Detail: "a command ran under " + check.limits.Keys()[0]}
		err := runUnder(ctx, provider, check.limits)
		if unavailable, ok := errors.AsType[*native.UnavailableError](err); ok {
			finding = Finding{Name: check.name, Detail: unavailable.Cause, Fix: unavailable.Fix}
		} else if err != nil {
			finding = Finding{Name: check.name, Detail: err.Error()}
		}
		findings = append(findings, finding)
	}
	return findings
}

func runUnder(ctx context.Context, provider driver.Driver, limits driver.Limits) error {
	id := driver.ID{Tenant: "doctor", Name: "limits"}
	defer func() { _ = provider.Destroy(ctx, id) }()
	sandbox, err := provider.Create(ctx, id, driver.Spec{Limits: limits})
	if err != nil {
		return err
	}
	defer sandbox.Stop()
	exit, err := sandbox.Exec(ctx, driver.Command{Interpreter: []string{"sh"}, Stdout: io.Discard, Stderr: io.Discard, Timeout: time.Minute})
	if err == nil && exit.Code != 0 {
		return fmt.Errorf("an empty script exited with code %d", exit.Code)
	}
	return err
}
