package sandboxbroker

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	secretv1 "github.com/runmesh/runmesh/gen/go/runmesh/secret/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/meshtest"
)

func (b *broker) putSecret(name, value string, hosts ...string) {
	request := &secretv1.PutSecretRequest{Name: name, Value: value, Hosts: hosts}
	_, err := secretv1.NewSecretServiceClient(b.conn).PutSecret(meshtest.AsOperator(b.t.Context()), request)
	require.NoError(b.t, err)
}

func TestSecretsAreStoredListedAndDeleted(t *testing.T) {
	b := newBroker(t)
	secrets, ctx := secretv1.NewSecretServiceClient(b.conn), meshtest.AsOperator(t.Context())
	for _, name := range []string{"C", "A", "GONE", "B"} {
		b.putSecret(name, "s3cret", "old.test")
	}
	put, err := secrets.PutSecret(ctx, &secretv1.PutSecretRequest{Name: "A", Value: "s3cret", Hosts: []string{"API.test", "api.test."}, AllowEnv: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"api.test"}, put.GetSecret().GetHosts())
	assert.True(t, put.GetSecret().GetAllowEnv())
	for _, want := range []codes.Code{codes.OK, codes.NotFound} {
		_, err = secrets.DeleteSecret(ctx, &secretv1.DeleteSecretRequest{Name: "GONE"})
		assert.Equal(t, want, status.Code(err))
	}
	_, err = secrets.DeleteSecret(ctx, &secretv1.DeleteSecretRequest{Name: "*"})
	assert.Equal(t, codes.NotFound, status.Code(err))

	first, err := secrets.ListSecrets(ctx, &secretv1.ListSecretsRequest{PageSize: 2})
	require.NoError(t, err)
	require.Len(t, first.GetSecrets(), 2)
	assert.EqualExportedValues(t, put.GetSecret(), first.GetSecrets()[0])
	second, err := secrets.ListSecrets(ctx, &secretv1.ListSecretsRequest{PageToken: first.GetNextPageToken()})
	require.NoError(t, err)
	require.Len(t, second.GetSecrets(), 1)
	assert.Equal(t, "C", second.GetSecrets()[0].GetName())
	assert.Empty(t, second.GetNextPageToken())
	assert.NotContains(t, put.String()+first.String(), "s3cret")

	for message, bad := range map[string]*secretv1.PutSecretRequest{
		"cannot be a secret's name": {Name: "a.b", Value: "v"},
		"is empty":                  {Name: "A", Value: "\n"},
		"over the limit of 64 KiB":  {Name: "A", Value: strings.Repeat("x", 64<<10+1)},
		"with no scheme or path":    {Name: "A", Value: "v", Hosts: []string{"https://api.test"}},
	} {
		_, err := secrets.PutSecret(ctx, bad)
		assert.Equal(t, codes.InvalidArgument, status.Code(err))
		assert.ErrorContains(t, err, message)
	}
}

func TestACallWaitsForTheSecretStore(t *testing.T) {
	t.Parallel()
	s, store := newSite(t, (*httptest.Server).Start), &outage{t: t}
	b := newBroker(t, allowLoopback, store.connect)
	b.putSecret("KEY", "s3cret", "127.0.0.1")
	store.server.Close()
	ended := make(chan string)
	go func() { ended <- b.call(b.tool("GET "+s.URL+"/length", "{}", "$KEY")) }()
	for line := ""; !strings.Contains(line, "waits for the secret store"); {
		select {
		case line = <-b.logged:
		case result := <-ended:
			require.Fail(t, "the call did not wait", result)
		}
	}
	store.restart(b.node)
	assert.Equal(t, "6", <-ended)
}

func TestVerifyWebhookSaysWhoseFaultItIs(t *testing.T) {
	b := newBroker(t)
	b.putSecret("HOOK", "It's a Secret to Everybody")
	for _, test := range []struct {
		tenant, scheme, body string
		want                 codes.Code
	}{
		{auth.DefaultTenant, "github", "Hello, World!", codes.OK},
		{auth.DefaultTenant, "github", "Hello", codes.Unauthenticated},
		{auth.DefaultTenant, "standard", "Hello, World!", codes.FailedPrecondition},
		{auth.DefaultTenant, "none", "Hello, World!", codes.InvalidArgument},
		{"other", "github", "Hello, World!", codes.FailedPrecondition},
	} {
		reply, err := brokerv1.NewCustodyServiceClient(b.conn).VerifyWebhook(b.AsService(t.Context()), &brokerv1.VerifyWebhookRequest{
			Tenant: test.tenant, Secret: "HOOK", Scheme: test.scheme, Body: []byte(test.body),
			Headers: map[string]string{"x-hub-signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"},
		})
		assert.Equal(t, test.want, status.Code(err), "%v", test)
		assert.Equal(t, err == nil, reply.GetDeliveryId() != "")
	}
}
