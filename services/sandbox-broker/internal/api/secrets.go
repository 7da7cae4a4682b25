package api

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	secretv1 "github.com/runmesh/runmesh/gen/go/runmesh/secret/v1"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/secret"
)

// Secrets is the SecretService.
type Secrets struct {
	secretv1.UnimplementedSecretServiceServer

	Store *secret.Store
}

// PutSecret implements the SecretService.
func (s *Secrets) PutSecret(ctx context.Context, request *secretv1.PutSecretRequest) (*secretv1.PutSecretResponse, error) {
	info, err := s.Store.Put(ctx, auth.Caller(ctx).Tenant, secret.Secret{
		Info:  secret.Info{Name: request.GetName(), Hosts: request.GetHosts(), AllowEnv: request.GetAllowEnv()},
		Value: request.GetValue(),
	})
	if err != nil {
		return nil, toStatus(err)
	}
	return &secretv1.PutSecretResponse{Secret: describeSecret(info)}, nil
}

// ListSecrets implements the SecretService. A page's token is its last name.
func (s *Secrets) ListSecrets(ctx context.Context, request *secretv1.ListSecretsRequest) (*secretv1.ListSecretsResponse, error) {
	infos, err := s.Store.List(ctx, auth.Caller(ctx).Tenant, request.GetPageToken())
	if err != nil {
		return nil, toStatus(err)
	}
	page := &secretv1.ListSecretsResponse{}
	if size := pageSize(request); len(infos) > size {
		infos, page.NextPageToken = infos[:size], infos[size-1].Name
	}
	for _, info := range infos {
		page.Secrets = append(page.Secrets, describeSecret(info))
	}
	return page, nil
}

// DeleteSecret implements the SecretService.
func (s *Secrets) DeleteSecret(ctx context.Context, request *secretv1.DeleteSecretRequest) (*secretv1.DeleteSecretResponse, error) {
	if err := s.Store.Delete(ctx, auth.Caller(ctx).Tenant, request.GetName()); err != nil {
		return nil, toStatus(err)
	}
	return &secretv1.DeleteSecretResponse{}, nil
}

func describeSecret(info secret.Info) *secretv1.Secret {
	return &secretv1.Secret{Name: info.Name, Hosts: info.Hosts, AllowEnv: info.AllowEnv, UpdateTime: timestamppb.New(info.UpdateTime)}
}
