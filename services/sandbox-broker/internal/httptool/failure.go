package httptool

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	effectv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/effect/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/egress"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

// callError is a failure with a code other than tool_failed.
type callError struct {
	code fault.Code
	error
}

// statusError is the tool's own refusal, already scrubbed.
type statusError string

func (e statusError) Error() string { return string(e) }

func failed(call *brokerv1.HttpCall, err error, scrubber secret.Scrubber) *brokerv1.CallHttpResponse {
	target := fmt.Sprintf("%s %.200s", call.GetMethod(), withoutQuery(call.GetUrl()))
	failure := &effectv1.Failure{}
	if status, ok := errors.AsType[statusError](err); ok {
		failure.Error, failure.ToolError = fault.Workflow(fault.ToolFailed, "%s %s", target, status), true
	} else if errors.As(err, new(secret.UnreadableError)) {
		failure.Error = fault.Engine(fault.SandboxBroker, fault.Failed, "%s: %v", target, err)
	} else {
		code, message := Explain(err)
		failure.Error = fault.Workflow(code, "%s: %s", target, scrubber.Text(message))
	}
	return &brokerv1.CallHttpResponse{Result: &brokerv1.CallHttpResponse_Failure{Failure: failure}}
}

// Explain gives a code and words to what went wrong with a request.
func Explain(err error) (fault.Code, string) {
	if known, ok := errors.AsType[callError](err); ok {
		return known.code, known.Error()
	}
	if refused, ok := errors.AsType[egress.RefusedError](err); ok {
		return fault.Failed, refused.Error()
	}
	if errors.As(err, new(secret.InvalidError)) || errors.As(err, new(secret.NotFoundError)) {
		return fault.Failed, err.Error()
	}
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		return fault.ToolFailed, err.Error() + "; to trust a private authority, set egress.ca_file in the server's config"
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return fault.Timeout, err.Error()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.ToolFailed, "the server closed the connection before the end of its reply"
	}
	return fault.ToolFailed, err.Error()
}
