package rest

import (
	"bytes"
	"fmt"
	"io"
	"reflect"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/protobuf/proto"

	"github.com/runmesh/runmesh/internal/apijson"
)

const jsonType = "application/json"

// marshaler makes grpc-gateway speak apijson, whatever a request's headers say.
type marshaler struct{}

func (marshaler) ContentType(any) string { return jsonType }

func (marshaler) Marshal(value any) ([]byte, error) {
	message, ok := value.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("a reply must be a message, not %T", value)
	}
	body, err := apijson.Marshal(message)
	return append(body, '\n'), err
}

func (marshaler) Unmarshal(body []byte, value any) error {
	// A body that is one field of its request comes as a pointer to that field, which is nil.
	if field := reflect.Indirect(reflect.ValueOf(value)); field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		value = field.Interface()
	}
	message, ok := value.(proto.Message)
	if !ok {
		return fmt.Errorf("a request must be a message, not %T", value)
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	return apijson.Unmarshal(body, message)
}

func (m marshaler) NewDecoder(r io.Reader) runtime.Decoder {
	return runtime.DecoderFunc(func(value any) error {
		body, err := io.ReadAll(r)
		if err != nil {
			return err
		}
		return m.Unmarshal(body, value)
	})
}

func (m marshaler) NewEncoder(w io.Writer) runtime.Encoder {
	return runtime.EncoderFunc(func(value any) error {
		body, err := m.Marshal(value)
		if err == nil {
			_, err = w.Write(body)
		}
		return err
	})
}
