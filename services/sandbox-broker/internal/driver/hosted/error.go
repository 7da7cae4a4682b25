package hosted

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// Error is a call that a vendor refused or did not answer. It holds no secret.
type Error struct {
	Vendor, Call string
	// Status is 0 where there was no answer.
	Status  int
	Message string
}

func (e *Error) Error() string {
	text := fmt.Sprintf("%s answered %s with %d: %.300q", e.Vendor, e.Call, e.Status, e.Message)
	switch e.Status {
	case 0:
		return fmt.Sprintf("%s did not answer %s: %.300s; check the network and sandboxes.%[1]s.base_url", e.Vendor, e.Call, e.Message)
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Sprintf("%s; check the key that sandboxes.%s.api_key_env names", text, e.Vendor)
	case http.StatusTooManyRequests:
		return fmt.Sprintf("%s; keep within the plan with sandboxes.quotas.%s", text, e.Vendor)
	}
	return text
}

// unsure reports whether the call may have taken effect, and may succeed another time.
func (e *Error) unsure() bool {
	return e.Status == 0 || e.Status >= http.StatusInternalServerError
}

// Is reports whether err is an answer with one of the statuses.
func Is(err error, statuses ...int) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(statuses, failure.Status)
}

// Ignore returns err, unless it is an answer with one of the statuses.
func Ignore(err error, statuses ...int) error {
	if Is(err, statuses...) {
		return nil
	}
	return err
}
