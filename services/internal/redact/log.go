package redact

import "log/slog"

// Attribute redacts a part of a log record, as the ReplaceAttr of a handler.
func (r *Redactor) Attribute(_ []string, attribute slog.Attr) slog.Attr {
	switch {
	case r == nil, attribute.Key == slog.TimeKey, attribute.Key == slog.LevelKey:
	case attribute.Key != slog.MessageKey && r.hidesKey(attribute.Key):
		attribute.Value = slog.StringValue(Mark)
	default:
		if text := attribute.Value.String(); r.Text(text) != text {
			attribute.Value = slog.StringValue(r.Text(text))
		}
	}
	return attribute
}
