package provider

import (
	"errors"
	"fmt"
	"time"
)

// Class says what would mend a failure.
type Class int

// The classes of failure.
const (
	// BadSetup lasts until the operator changes something, such as a key or an address.
	BadSetup Class = iota
	// BadRequest lasts until the workflow's author changes something, such as a model's name.
	BadRequest
	// Transient may pass by itself.
	Transient
	// OverBudget lasts until a budget is raised, or its day ends.
	OverBudget
	// Forbidden is a call to a model that its caller may not use.
	Forbidden
	// Limited is a call that was not made because a provider's configured limit has no room for it
	// until RetryAfter has passed.
	Limited
)

// Error is why a model gave no answer.
type Error struct {
	Class Class
	// Message gives the cause and the fix. It holds no key.
	Message string
	// RetryAfter is how long the provider asked us to wait, or 0.
	RetryAfter time.Duration
	// Status is the HTTP status with which the provider refused, or 0.
	Status int
	// Unbilled is set when the provider is known to have generated nothing. Budgets charge any
	// other failure in full.
	Unbilled bool
}

// Errorf returns a failure of a class.
func Errorf(class Class, format string, args ...any) *Error {
	return &Error{Class: class, Message: fmt.Sprintf(format, args...)}
}

// AsError classifies an error. One that no provider classified is the operator's to look into.
func AsError(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return Errorf(BadSetup, "%v", err)
}

func (e *Error) Error() string { return e.Message }
