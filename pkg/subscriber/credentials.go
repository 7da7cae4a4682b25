package subscriber

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/protobuf/encoding/protojson"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
)

// credentialsLimit is far more than any credentials take.
const credentialsLimit = 1 << 20

// ReadCredentials reads a file that holds what `runmesh keys nats` printed, in UTF-8 or in the
// UTF-16 that some shells redirect to.
func ReadCredentials(path string) (*eventv1.NatsCredentials, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(file, credentialsLimit), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	credentials := &eventv1.NatsCredentials{}
	// The parser's own words may quote the password.
	if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, credentials) != nil || credentials.GetUser() == "" {
		return nil, fmt.Errorf("%s holds no credentials; write them there with `runmesh keys nats`", path)
	}
	return credentials, nil
}
