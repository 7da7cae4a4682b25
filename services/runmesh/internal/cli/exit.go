package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/runmesh/runmesh/services/internal/yamldoc"
	"github.com/runmesh/runmesh/services/runmesh/internal/terminal"
)

const (
	exitFailed    = 1
	exitUsage     = 2
	exitNotFound  = 3
	exitNoAccess  = 4
	exitCancelled = 130
	// exitNoReader is what a shell reports for a program that SIGPIPE ended.
	exitNoReader = 141
)

// exitError is an error that chooses the process's exit code.
type exitError struct {
	code int
	error
}

func (e exitError) Unwrap() error { return e.error }

// errSaid is the error of a program that has spoken for itself.
var errSaid = errors.New("the command failed")

func exitf(code int, format string, args ...any) error {
	return exitError{code, fmt.Errorf(format, args...)}
}

func usagef(format string, args ...any) error {
	return exitf(exitUsage, format, args...)
}

// badFile blames the user's file for an error in reading it.
func badFile(err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		err = fmt.Errorf("%s: %w", path.Path, path.Err)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return exitError{exitNotFound, err}
	}
	return exitError{exitUsage, err}
}

// about puts what a refusal is about before its message, and keeps its code.
func about(subject string, err error) error {
	refusal := status.Convert(err)
	return status.Errorf(refusal.Code(), "%s: %s", subject, refusal.Message())
}

func exitCode(err error) int {
	if chosen, ok := errors.AsType[exitError](err); ok {
		return chosen.code
	}
	if errors.Is(err, context.Canceled) {
		return exitCancelled
	}
	switch status.Code(err) {
	case codes.OK:
		return 0
	case codes.InvalidArgument, codes.AlreadyExists, codes.FailedPrecondition, codes.OutOfRange, codes.ResourceExhausted:
		return exitUsage
	case codes.NotFound:
		return exitNotFound
	case codes.Unavailable, codes.Unauthenticated, codes.PermissionDenied, codes.DeadlineExceeded:
		return exitNoAccess
	case codes.Canceled:
		return exitCancelled
	default:
		return exitFailed
	}
}

// faults are the errors of a command that goes on after one. The first gives the exit code.
type faults []error

func (f faults) Error() string   { return errors.Join(f...).Error() }
func (f faults) Unwrap() []error { return f }

func (f faults) orNil() error {
	if len(f) == 0 {
		return nil
	}
	return f
}

// report prints an error, and returns the exit code that goes with it.
func (c console) report(err error) int {
	if several, ok := errors.AsType[faults](err); ok {
		code := c.report(several[0])
		for _, each := range several[1:] {
			c.report(each)
		}
		return code
	}
	if write, ok := errors.AsType[*fs.PathError](err); ok && write.Path == os.Stdout.Name() && errors.Is(write, syscall.EPIPE) {
		return exitNoReader
	}
	code, message := exitCode(err), terminal.Text(status.Convert(err).Message())
	// Editors and CI look for FILE:LINE:COLUMN at the start of a line.
	_, located := errors.AsType[*yamldoc.Problems](err)
	_, worded := errors.AsType[exitError](err)
	switch {
	case err == nil, errors.Is(err, errSaid), code == exitCancelled && !worded:
	case located, code == exitCancelled:
		c.log.Linef("%s", message)
	default:
		c.log.Linef("%s %s", terminal.Bad.Bold(true).Render("error:"), message)
	}
	return code
}
