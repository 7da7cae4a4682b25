// Package apijson reads and writes the JSON of the API: protobuf JSON in which each
// runmesh.core.v1.Json is the user's value itself, exactly as it was written.
package apijson

import (
	"errors"
	"fmt"
	"regexp"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	corev1 "github.com/runmesh/runmesh/gen/go/runmesh/core/v1"
	"github.com/runmesh/runmesh/internal/jsontext"
	"github.com/runmesh/runmesh/internal/plaintext"
)

// Marshal returns a message on one line, with the fields that have default values. The same
// message always gives the same bytes.
func Marshal(message proto.Message) ([]byte, error) {
	data, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return nil, err
	}
	// protojson varies its spacing from build to build.
	text, err := jsontext.Compact(string(data))
	if err != nil {
		return nil, err
	}
	text, err = rewriter{convert: unwrap}.message(message.ProtoReflect().Descriptor(), "", text)
	return []byte(text), err
}

// Unmarshal reads UTF-8 or UTF-16 into a message, and refuses a field that the message lacks.
func Unmarshal(data []byte, message proto.Message) error {
	text, err := plaintext.Decode(data)
	if err != nil {
		return err
	}
	if text, err = jsontext.Compact(text); err != nil {
		return fmt.Errorf("invalid JSON at %w", err)
	}
	if text, err = (rewriter{convert: wrap, checks: true}).message(message.ProtoReflect().Descriptor(), "", text); err != nil {
		return err
	}
	if err := protojson.Unmarshal([]byte(text), message); err != nil {
		return errors.New(position.ReplaceAllString(err.Error(), ""))
	}
	return nil
}

// position matches the start of protojson's errors: a place in a text that the sender never saw.
var position = regexp.MustCompile(`^proto:.(syntax error )?(\(line \d+:\d+\): )?`)

// wrap turns a user's value into the protobuf JSON of a Json message.
func wrap(value string) (string, error) {
	return jsontext.Object(jsontext.Member{Key: "text", Value: jsontext.Of(value)}), nil
}

// unwrap is the inverse of wrap.
func unwrap(wrapped string) (string, error) {
	var value corev1.Json
	if err := protojson.Unmarshal([]byte(wrapped), &value); err != nil {
		return "", err
	}
	if value.GetText() == "" {
		return jsontext.Null, nil
	}
	return jsontext.Compact(value.GetText())
}
