package schema

import (
	"fmt"
	"math/big"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/message"
)

// unquote rewords each failure that would quote its value.
func unquote(err *jsonschema.ValidationError) {
	reword := func(format string, want any) { err.ErrorKind = reworded{err.ErrorKind, fmt.Sprintf(format, want)} }
	switch failure := err.ErrorKind.(type) {
	case *kind.PropertyNames:
		// Its causes quote a key.
		return
	case *kind.Pattern:
		reword("does not match pattern '%s'", failure.Want)
	case *kind.Format:
		reword("is not valid %s", failure.Want)
	case *kind.Minimum:
		reword("must be at least %v", number(failure.Want))
	case *kind.Maximum:
		reword("must be at most %v", number(failure.Want))
	case *kind.ExclusiveMinimum:
		reword("must be more than %v", number(failure.Want))
	case *kind.ExclusiveMaximum:
		reword("must be less than %v", number(failure.Want))
	case *kind.MultipleOf:
		reword("must be a multiple of %v", number(failure.Want))
	}
	for _, cause := range err.Causes {
		unquote(cause)
	}
}

func number(exact *big.Rat) any {
	if exact.IsInt() {
		return exact.Num()
	}
	near, _ := exact.Float64()
	return near
}

type reworded struct {
	jsonschema.ErrorKind
	text string
}

func (r reworded) LocalizedString(*message.Printer) string { return r.text }
