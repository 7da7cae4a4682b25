package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	"github.com/runmesh/runmesh/services/internal/apikey"
	"github.com/runmesh/runmesh/services/internal/auth"
	"github.com/runmesh/runmesh/services/internal/journal"
)

const (
	// mostKeys bounds a tenant's, with those that have ended, which are kept for the record.
	mostKeys     = 10_000
	runTokenLife = 15 * time.Minute
	allTenants   = "-"
)

// Keys is the KeyService.
type Keys struct {
	keyv1.UnimplementedKeyServiceServer

	Keyring *auth.Keyring
	Store   *apikey.Store
	Journal *journal.Journal
}

// tenantFor returns the tenant that a request names, if the caller has any power there.
func tenantFor(caller auth.Principal, named string) (string, error) {
	if named = cmp.Or(named, caller.Tenant); named != caller.Tenant && caller.Role != keyv1.Role_ROLE_OPERATOR {
		return "", status.Error(codes.PermissionDenied, "only an operator may manage the keys of another tenant")
	}
	return named, nil
}

// CreateKey implements the KeyService.
func (k *Keys) CreateKey(ctx context.Context, request *keyv1.CreateKeyRequest) (*keyv1.CreateKeyResponse, error) {
	caller, now := auth.Caller(ctx), time.Now()
	tenant, err := tenantFor(caller, request.GetTenant())
	switch {
	case err != nil:
		return nil, err
	case request.GetRole() > caller.Role:
		return nil, status.Errorf(codes.PermissionDenied, "a key with the role %s cannot make one with %s", auth.RoleName(caller.Role), auth.RoleName(request.GetRole()))
	case tenant == allTenants:
		return nil, status.Error(codes.InvalidArgument, `the name "-" stands for all tenants; choose another`)
	case slices.Contains([]string{auth.Operator, auth.Cron, auth.Webhook}, request.GetName()):
		return nil, status.Errorf(codes.InvalidArgument, "the name %s is one of the mesh's own principals; choose another", request.GetName())
	}
	if existing, err := k.Store.List(ctx, tenant, ""); err != nil {
		return nil, err
	} else if len(existing) >= mostKeys {
		return nil, status.Errorf(codes.ResourceExhausted, "a tenant may have had %d keys; use run tokens for what is short-lived", mostKeys)
	}
	key := &keyv1.Key{
		Id: apikey.NewID(now), Tenant: tenant, Name: request.GetName(), Role: request.GetRole(), Creator: caller.Name, CreateTime: timestamppb.New(now),
	}
	if end := caller.NoLaterThan(endOf(request, now)); !end.IsZero() {
		key.ExpireTime = timestamppb.New(end)
	}
	token := k.Keyring.NewKeyToken(tenant, key.GetId())
	if err := k.Store.Add(ctx, key, token); err != nil {
		return nil, err
	}
	key.Token = token
	return &keyv1.CreateKeyResponse{Key: key}, nil
}

func endOf(request *keyv1.CreateKeyRequest, now time.Time) time.Time {
	switch {
	case request.GetTtl() != nil:
		return now.Add(request.GetTtl().AsDuration())
	case request.GetExpireTime() != nil:
		return request.GetExpireTime().AsTime()
	default:
		return time.Time{}
	}
}

// ListKeys implements the KeyService. A page's token is the id of its last key.
func (k *Keys) ListKeys(ctx context.Context, request *keyv1.ListKeysRequest) (*keyv1.ListKeysResponse, error) {
	tenant, err := tenantFor(auth.Caller(ctx), request.GetTenant())
	if err != nil {
		return nil, err
	} else if tenant == allTenants {
		tenant = apikey.AnyTenant
	}
	keys, err := k.Store.List(ctx, tenant, "")
	reply := &keyv1.ListKeysResponse{Keys: slices.DeleteFunc(keys, func(key *keyv1.Key) bool { return key.GetId() <= request.GetPageToken() })}
	if size := pageSize(request.GetPageSize()); len(reply.GetKeys()) > size {
		reply.Keys, reply.NextPageToken = reply.GetKeys()[:size], reply.GetKeys()[size-1].GetId()
	}
	return reply, err
}

// RevokeKey implements the KeyService.
func (k *Keys) RevokeKey(ctx context.Context, request *keyv1.RevokeKeyRequest) (*keyv1.RevokeKeyResponse, error) {
	caller := auth.Caller(ctx)
	within := caller.Tenant
	if caller.Role == keyv1.Role_ROLE_OPERATOR {
		within = apikey.AnyTenant
	}
	found, err := k.Store.List(ctx, within, request.GetId())
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, status.Errorf(codes.NotFound, "there is no key %.80q", request.GetId())
	case found[0].GetRole() > caller.Role:
		return nil, status.Error(codes.PermissionDenied, "only an operator may revoke an operator's key")
	}
	key, err := k.Store.Revoke(ctx, found[0].GetTenant(), found[0].GetId(), time.Now())
	return &keyv1.RevokeKeyResponse{Key: key}, err
}

// CreateRunToken implements the KeyService.
func (k *Keys) CreateRunToken(ctx context.Context, request *keyv1.CreateRunTokenRequest) (*keyv1.CreateRunTokenResponse, error) {
	caller := auth.Caller(ctx)
	if len(request.GetRights()) > 0 && caller.Role < keyv1.Role_ROLE_DEVELOPER {
		return nil, status.Error(codes.PermissionDenied, "a viewer's run token can only read; leave out rights")
	}
	if _, err := k.Journal.Tail(ctx, caller.Tenant, request.GetRunId()); err != nil {
		return nil, err
	}
	end := endAfter(caller, cmp.Or(request.GetTtl().AsDuration(), runTokenLife))
	token, err := k.Keyring.RunToken(caller, request.GetRunId(), request.GetRights(), end)
	return &keyv1.CreateRunTokenResponse{Token: token, ExpireTime: timestamppb.New(end)}, err
}

// GetCaller implements the KeyService.
func (k *Keys) GetCaller(ctx context.Context, _ *keyv1.GetCallerRequest) (*keyv1.GetCallerResponse, error) {
	caller := auth.Caller(ctx)
	return &keyv1.GetCallerResponse{Tenant: caller.Tenant, Name: caller.Name, Role: caller.Role, KeyId: caller.KeyID, MeshDid: k.Keyring.Signer().DID}, nil
}
