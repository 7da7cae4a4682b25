package runtimes

import (
	"context"
	"io"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/dialogue"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

func TestOnlyACommandThatSaysNothingIsGivenUp(t *testing.T) {
	for output, want := range map[string]error{"": errSilent, `{"type":"init"}` + "\n": context.DeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			lines, leave := new(dialogue.Hub).Join(nil)
			defer leave()
			s := &session{talk: &dialogue.Talk{Dialogue: lines, Limit: units.MiB, Run: func(ctx context.Context, command driver.Command) (*brokerv1.Exit, error) {
				_, _ = io.WriteString(command.Stdout, output)
				<-ctx.Done()
				return nil, ctx.Err()
			}}}
			ctx, cancel := context.WithTimeout(t.Context(), 2*firstLine)
			defer cancel()
			_, err := s.run(ctx, new(plain))
			assert.ErrorIs(t, err, want)
		})
	}
}
