package client

import (
	"context"
	"iter"

	secretv1 "github.com/runmesh/runmesh/gen/go/runmesh/secret/v1"
)

// SecretOptions say where a secret may go.
type SecretOptions struct {
	// Hosts are those that it may be sent to, like "api.example.com" or "*.example.com".
	//
	// Defaults to none, which leaves it good for checking webhooks' signatures.
	Hosts []string

	// AllowEnv lets it be put in a sandbox's environment.
	//
	// Defaults to false.
	AllowEnv bool
}

// PutSecret stores a secret, in place of all that its name had. No call returns the value.
func (c *Client) PutSecret(ctx context.Context, name, value string, options SecretOptions) (*secretv1.Secret, error) {
	reply, err := c.secrets.PutSecret(ctx, &secretv1.PutSecretRequest{Name: name, Value: value, Hosts: options.Hosts, AllowEnv: options.AllowEnv})
	return reply.GetSecret(), err
}

// Secrets yields the secrets by name, without their values. An error ends the sequence.
func (c *Client) Secrets(ctx context.Context) iter.Seq2[*secretv1.Secret, error] {
	return pages(func(token string) ([]*secretv1.Secret, string, error) {
		reply, err := c.secrets.ListSecrets(ctx, &secretv1.ListSecretsRequest{PageToken: token})
		return reply.GetSecrets(), reply.GetNextPageToken(), err
	})
}

// DeleteSecret deletes a secret. One that is not there fails with NotFound.
func (c *Client) DeleteSecret(ctx context.Context, name string) error {
	_, err := c.secrets.DeleteSecret(ctx, &secretv1.DeleteSecretRequest{Name: name})
	return err
}
