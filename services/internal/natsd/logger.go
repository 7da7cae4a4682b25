package natsd

import (
	"fmt"
	"log/slog"
	"strings"
	"syscall"
)

// logger passes the server's log on to ours. It also watches it, because the log is the only
// place where the server tells of a failed listen or write.
type logger struct {
	log    *slog.Logger
	server *Server
}

func (l logger) Tracef(string, ...any) {}
func (l logger) Debugf(string, ...any) {}

func (l logger) Noticef(format string, args ...any) { l.log.Debug(fmt.Sprintf(format, args...)) }
func (l logger) Warnf(format string, args ...any)   { l.report(fmt.Sprintf(format, args...), false) }

func (l logger) Errorf(format string, args ...any) { l.report(fmt.Sprintf(format, args...), false) }
func (l logger) Fatalf(format string, args ...any) { l.report(fmt.Sprintf(format, args...), true) }

func (l logger) report(message string, fatal bool) {
	switch {
	case strings.Contains(message, syscall.ENOSPC.Error()), strings.Contains(message, syscall.EDQUOT.Error()),
		strings.Contains(message, "resources, will be DISABLED"):
		l.server.fail(fmt.Errorf("NATS cannot write: %w", syscall.ENOSPC))
	case strings.Contains(message, syscall.EADDRINUSE.Error()):
		l.server.fail(fmt.Errorf("NATS cannot listen: %w", syscall.EADDRINUSE))
	case fatal, strings.Contains(message, "critical write error"):
		l.server.fail(fmt.Errorf("NATS: %s", message))
	default:
		l.log.Warn(message)
	}
}
