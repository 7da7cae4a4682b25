package cli

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/redact"
)

// logging holds the flags that shape a server's log, which goes to standard error.
type logging struct {
	level, format string
}

func (l *logging) addFlags(command *cobra.Command) {
	command.Flags().StringVar(&l.level, "log-level", "info", "log from `LEVEL` up: debug, info, warn or error")
	command.Flags().StringVar(&l.format, "log-format", "text", "log in `FORMAT`: text or json")
	_ = command.RegisterFlagCompletionFunc("log-level", completeFrom("debug", "info", "warn", "error"))
	_ = command.RegisterFlagCompletionFunc("log-format", completeFrom("text", "json"))
}

func (l *logging) logger(settings *config.Config) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(l.level)) != nil {
		return nil, usagef("--log-level is %q; expected debug, info, warn or error", l.level)
	}
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: redact.New(settings.Redact.Rules()).Attribute}
	switch l.format {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	default:
		return nil, usagef("--log-format is %q; expected text or json", l.format)
	}
}
