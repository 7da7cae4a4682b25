package rest

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/runmesh/runmesh/internal/apijson"
)

// useQueryParser runs once, because grpc-gateway keeps its parser in a global variable.
var useQueryParser = sync.OnceFunc(func() { runtime.NewServeMux(runtime.SetQueryParameterParser(queryParser{})) })

// queryParser reads a query as people write one: an empty value is none, a list may be
// separated by commas, and an enum's value may be short. It refuses a name that it does not know,
// since a misspelt filter would otherwise match everything.
type queryParser struct{}

func (queryParser) Parse(request proto.Message, query url.Values, inPath *utilities.DoubleArray) error {
	message := request.ProtoReflect().Descriptor()
	tidy := url.Values{}
	for key, values := range query {
		name := key
		if end := strings.IndexAny(key, ".["); end >= 0 {
			name = key[:end]
		}
		field := apijson.Field(message, name)
		if field == nil {
			return fmt.Errorf("unknown parameter %.100q; the parameters are %s", key, apijson.FieldNames(message))
		}
		if field.IsList() {
			values = splitList(values)
		}
		for _, value := range values {
			if value == "" {
				continue
			}
			if field.Enum() != nil {
				var err error
				if value, err = enumName(field, value); err != nil {
					return err
				}
			}
			tidy.Add(key, value)
		}
	}
	return new(runtime.DefaultQueryParser).Parse(request, tidy, inPath)
}

// refuseQueryBesideBody is for the routes that take JSON, whose query grpc-gateway never reads. A
// filter that was put there would be lost, and the call would reach more than was meant.
func refuseQueryBesideBody(next runtime.HandlerFunc) runtime.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, route map[string]string) {
		if r.URL.RawQuery != "" && r.Method != http.MethodGet && r.Method != http.MethodDelete {
			writeError(w, status.Errorf(codes.InvalidArgument, "this route takes no query; put %.100q in the JSON body", r.URL.RawQuery))
			return
		}
		next(w, r, route)
	}
}

// splitList leaves a KEY=VALUE whole, because its value may hold a comma.
func splitList(values []string) []string {
	var items []string
	for _, value := range values {
		if strings.Contains(value, "=") {
			items = append(items, value)
		} else {
			items = append(items, strings.Split(value, ",")...)
		}
	}
	return items
}

// enumName turns "completed" into "RUN_STATUS_COMPLETED".
func enumName(field protoreflect.FieldDescriptor, given string) (string, error) {
	values := field.Enum().Values()
	prefix := strings.TrimSuffix(string(values.Get(0).Name()), "UNSPECIFIED")
	name := prefix + strings.TrimPrefix(strings.ToUpper(given), prefix)
	if values.ByName(protoreflect.Name(name)) != nil {
		return name, nil
	}
	choices := make([]string, values.Len())
	for i := range choices {
		choices[i] = strings.ToLower(strings.TrimPrefix(string(values.Get(i).Name()), prefix))
	}
	return "", fmt.Errorf("%s cannot be %.100q; use one of %s", field.JSONName(), given, strings.Join(slices.Delete(choices, 0, 1), ", "))
}
