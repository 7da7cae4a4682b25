package cli

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"
)

func atLeastOne(what string) cobra.PositionalArgs {
	return between(1, math.MaxInt, what)
}

func exactlyOne(what string) cobra.PositionalArgs {
	return between(1, 1, what)
}

// between says what is missing, where cobra would only count.
func between(least, most int, what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("name %s", what)
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q", args[most])
		default:
			return nil
		}
	}
}
