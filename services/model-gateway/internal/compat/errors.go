package compat

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/runmesh/runmesh/services/internal/modelhttp"
	"github.com/runmesh/runmesh/services/model-gateway/internal/provider"
)

// fail sends an error as the whole reply. The official clients obey X-Should-Retry before a status,
// without which they would retry every 5xx.
func (r *reply) fail(err error) error {
	failure := explain(err)
	passes := failure.Status == http.StatusTooManyRequests || failure.Status == http.StatusServiceUnavailable
	r.headers["X-Should-Retry"] = strconv.FormatBool(passes)
	if wait := provider.AsError(err).RetryAfter; passes && wait > 0 {
		r.headers["Retry-After"], r.headers["Retry-After-Ms"] = roundUp(wait, time.Second), roundUp(wait, time.Millisecond)
	}
	return r.whole(failure.Status, failure.Body(r.dialect))
}

// explain words a failure for a client, which cannot mend what is wrong between us and a provider.
func explain(err error) *modelhttp.Error {
	if worded, ok := errors.AsType[*modelhttp.Error](err); ok {
		return worded
	}
	cause := provider.AsError(err)
	as := func(status int, code string) *modelhttp.Error {
		return &modelhttp.Error{Status: status, Code: code, Message: cause.Message}
	}
	switch class, status := cause.Class, cause.Status; {
	case class == provider.OverBudget:
		return as(http.StatusPaymentRequired, "budget_exceeded")
	case class == provider.Forbidden:
		return as(http.StatusForbidden, "model_not_allowed")
	case class == provider.Limited, class == provider.Transient && status == http.StatusTooManyRequests:
		return as(http.StatusTooManyRequests, "rate_limit_exceeded")
	case class == provider.Transient:
		return as(http.StatusServiceUnavailable, "provider_unavailable")
	case class == provider.BadRequest && status == http.StatusNotFound:
		return as(status, modelNotFound)
	case class == provider.BadRequest && status == http.StatusRequestEntityTooLarge:
		return as(status, "")
	case class == provider.BadRequest:
		return as(http.StatusBadRequest, "")
	default:
		return as(http.StatusBadGateway, "provider_misconfigured")
	}
}

func roundUp(wait, unit time.Duration) string {
	return strconv.FormatInt(int64((wait-1)/unit)+1, 10)
}
