package spans

import (
	"cmp"
	"encoding/hex"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/fault"
)

// SchemaURL names the version of the semantic conventions that spans keep to. It is the last that has GenAI's.
const SchemaURL = semconv.SchemaURL

// Worker is the Service of a span whose work a user's worker did.
const Worker = "worker"

// longestName bounds the name of a tool or a model, which a model or an expression may have made up.
const longestName = 256

// Span is one that has begun.
type Span struct {
	*tracepb.Span
	// Service is the one that does the work.
	Service string
}

func (s *Span) set(attributes ...attribute.KeyValue) {
	s.Attributes = append(s.Attributes, Attributes(attributes...)...)
}

// Attributes converts to OTLP's form, and leaves out empty strings.
func Attributes(attributes ...attribute.KeyValue) []*commonpb.KeyValue {
	var converted []*commonpb.KeyValue
	for _, a := range attributes {
		if a.Value.Type() != attribute.STRING || a.Value.AsString() != "" {
			converted = append(converted, &commonpb.KeyValue{Key: string(a.Key), Value: valueOf(a.Value)})
		}
	}
	return converted
}

func valueOf(v attribute.Value) *commonpb.AnyValue {
	switch v.Type() {
	case attribute.INT64:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_IntValue{IntValue: v.AsInt64()}}
	case attribute.FLOAT64:
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_DoubleValue{DoubleValue: v.AsFloat64()}}
	case attribute.STRINGSLICE:
		list := &commonpb.ArrayValue{}
		for _, item := range v.AsStringSlice() {
			list.Values = append(list.Values, valueOf(attribute.StringValue(item)))
		}
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_ArrayValue{ArrayValue: list}}
	default:
		// One string that is not UTF-8 would fail its whole request.
		return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: strings.ToValidUTF8(v.AsString(), "\ufffd")}}
	}
}

// conclude says how a span ended. A cancellation is no error. An error's message may quote anything, and so is content.
func (r *Run) conclude(s *Span, outcome string, err *corev1.Error) {
	s.set(attribute.String("runmesh.outcome", outcome))
	if err == nil || outcome == cancelled {
		return
	}
	code := cmp.Or(err.GetCode(), string(fault.Failed))
	s.set(semconv.ErrorTypeKey.String(code), attribute.String("runmesh.error.kind", err.GetKind()), attribute.String("runmesh.error.subsystem", err.GetSubsystem()))
	s.Status = &tracepb.Status{Code: tracepb.Status_STATUS_CODE_ERROR, Message: code}
	if r.Content {
		s.Status.Message = cmp.Or(cut(err.GetMessage(), longestContent), code)
	}
}

// used gives a model call or an agent the convention's counts.
func (s *Span) used(usage *corev1.Usage) {
	if usage != nil {
		s.set(semconv.GenAIUsageInputTokensKey.Int64(usage.GetInputTokens()), semconv.GenAIUsageOutputTokensKey.Int64(usage.GetOutputTokens()),
			semconv.GenAIUsageCacheReadInputTokensKey.Int64(usage.GetCacheReadTokens()), semconv.GenAIUsageCacheCreationInputTokensKey.Int64(usage.GetCacheWriteTokens()),
			attribute.Float64("runmesh.usage.cost_usd", usage.GetCostUsd()))
	}
}

// contained gives any other span the sum of what is inside it, under names that a backend does not count again.
func (s *Span) contained(usage *corev1.Usage) {
	if usage.GetInputTokens()+usage.GetOutputTokens() > 0 {
		s.set(attribute.Int64("runmesh.usage.input_tokens", usage.GetInputTokens()), attribute.Int64("runmesh.usage.output_tokens", usage.GetOutputTokens()),
			attribute.Float64("runmesh.usage.cost_usd", usage.GetCostUsd()))
	}
}

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:max(limit, 0)], "") + "…"
}

func timeOf(e *eventv1.Event) uint64 {
	return uint64(e.GetTime().AsTime().UnixNano())
}

func bytesOf(id string) []byte {
	decoded, _ := hex.DecodeString(id)
	return decoded
}
