package sandboxbroker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver/native"
)

// Finding is one thing that Diagnose checked.
type Finding struct {
	Name string
	// OK is false for what is broken or not enforced.
	OK bool
	// Detail is what was found. Fix, which may be empty, is what to do about it.
	Detail, Fix string
}

const sandboxFinding = "native sandbox"

// checks are tried inside a sandbox. A script succeeds when what it checks holds.
var checks = []struct {
	name, script, holds, fails, fix string
}{
	{
		name:   "files",
		script: `test ! -e "$HOST_FOLDER" && test ! -w /usr/bin && test ! -w /mnt/files`,
		holds:  "commands see the host's /usr and a few files of /etc, read-only, and not the data folder",
		fails:  "commands can see the data folder, or change what should be read-only",
		fix:    "keep the data folder outside /usr",
	},
	{
		name:   "network",
		script: `{ read -r _; ! read -r _; } < /proc/net/route`,
		holds:  "commands have no route but their own loopback",
		fails:  "commands have a route out of the sandbox",
	},
	{
		name: "privileges",
		script: `n=0; while read -r key value; do case $key$value in
			CapEff:0000000000000000 | CapBnd:0000000000000000 | NoNewPrivs:1 | Seccomp:2) n=$((n + 1));;
		esac; done < /proc/self/status; test $n = 4`,
		holds: "commands have no capabilities, cannot gain any, and run under a seccomp allow-list",
		fails: "commands keep a capability, or run with no seccomp filter",
	},
}

// Diagnose starts a native sandbox under dataDir, runs commands in it and deletes it. It returns
// whether that worked, and either what the sandbox enforces or the cause and the fix.
func Diagnose(ctx context.Context, dataDir string) (native bool, findings []Finding) {
	findings, err := probe(ctx, dataDir)
	if err != nil {
		return false, []Finding{toFinding(err)}
	}
	return true, findings
}

func probe(ctx context.Context, dataDir string) ([]Finding, error) {
	dataDir, err := filepath.Abs(dataDir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(dataDir, "doctor-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	provider, id := native.New(dir, slog.Default()), driver.ID{Tenant: "doctor", Name: "probe"}
	defer func() { _ = provider.Destroy(ctx, id) }()
	sandbox, err := provider.Create(ctx, id, driver.Spec{})
	if err != nil {
		return nil, err
	}
	defer sandbox.Stop()

	run := func(script string) (passed bool, stderr string, err error) {
		var ignored, complaint strings.Builder
		exit, err := sandbox.Exec(ctx, driver.Command{
			Interpreter: []string{"sh", "-e"}, Script: script, Env: map[string]string{"HOST_FOLDER": dir},
			Stdout: &ignored, Stderr: &complaint, Timeout: time.Minute,
		})
		return exit.Code == 0, strings.TrimSpace(complaint.String()), err
	}
	if passed, stderr, err := run("echo written > file"); err != nil {
		return nil, err
	} else if !passed {
		return nil, fmt.Errorf("a command could not write a file: %s", stderr)
	}
	findings := []Finding{{Name: sandboxFinding, OK: true, Detail: "a sandbox started and ran a command"}}
	for _, check := range checks {
		passed, _, err := run(check.script)
		if err != nil {
			return nil, err
		}
		finding := Finding{Name: check.name, OK: true, Detail: check.holds}
		if !passed {
			finding = Finding{Name: check.name, Detail: check.fails, Fix: check.fix}
		}
		findings = append(findings, finding)
	}
	return append(findings, probeLimits(ctx, provider)...), nil
}

func toFinding(err error) Finding {
	if unavailable, ok := errors.AsType[*native.UnavailableError](err); ok {
		return Finding{Name: sandboxFinding, Detail: unavailable.Cause, Fix: unavailable.Fix}
	}
	return Finding{
		Name: sandboxFinding, Detail: err.Error(),
		Fix: "check that this user can write the data folder, that its disk has room, and that the host has /usr/bin/env and sh",
	}
}
