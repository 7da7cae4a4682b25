package tenanttest

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	keyv1 "github.com/runmesh/runmesh/gen/go/runmesh/key/v1"
	"github.com/runmesh/runmesh/pkg/client"
	"github.com/runmesh/runmesh/services/internal/modelhttp"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

// walk is the callers with which every RPC is tried.
type walk struct {
	*rig
	methods map[string]protoreflect.MethodDescriptor
	// Keys act on first. Run tokens act on second, since much can be done to a run only once.
	first, second estate
	owners        map[keyv1.Role]user
	outsiders     []user
	// strangers are tokens by what is wrong with them.
	strangers map[string]string
}

// TestEveryRPCChecksTokenRoleAndTenant has the owner go last, so its success also shows that no
// other caller's attempt took effect.
func TestEveryRPCChecksTokenRoleAndTenant(t *testing.T) {
	w := newWalk(t)
	var named []string
	for _, c := range cases {
		named = append(named, c.method)
	}
	require.ElementsMatch(t, slices.Collect(maps.Keys(w.methods)), named, "each RPC needs one entry in cases")
	for _, route := range modelhttp.Routes() {
		require.True(t, slices.ContainsFunc(routeCases, func(c routeCase) bool { return c.route == route }), "%s needs an entry in routeCases", route)
	}

	for _, c := range cases {
		w.tryWithoutTheRight(c)
		w.tryFromOutside(c)
	}
	for _, c := range routeCases {
		w.tryRoute(c)
	}
	w.tryPrivate()
	for _, c := range cases {
		w.tryAsOwner(c)
	}
}

func newWalk(t *testing.T) *walk {
	r := newRig(t, "budgets: {tenants: {alpha: {tokens: 1000000}}}\n"+furnishable)
	w := &walk{rig: r, methods: map[string]protoreflect.MethodDescriptor{}, owners: map[keyv1.Role]user{}}
	for _, role := range []keyv1.Role{viewer, developer, admin} {
		w.owners[role] = r.user("alpha", "owner", role)
	}
	w.outsiders = []user{r.user("beta", "outsider", admin), r.root}
	w.first, w.second = furnish(t, w.owners[admin])

	revoked := r.user("alpha", "gone", admin)
	orphan := revoked.runToken(w.first["RUN"], approve, signal, steer, cancel)
	r.root.revoke(revoked)
	w.strangers = map[string]string{
		"no token": "", "a made-up token": "nonsense", "a revoked key": revoked.token, "a revoked key's run token": orphan.token,
		"an expired key":               r.root.newKey("brief", admin, client.KeyOptions{Tenant: "alpha", TTL: 1}).token,
		"a key with its tenant edited": strings.Replace(w.outsiders[0].token, "beta", "alpha", 1),
	}

	reflection, err := reflectionv1.NewServerReflectionClient(r.conn).ServerReflectionInfo(rpc.WithToken(t.Context(), r.Token))
	require.NoError(t, err)
	require.NoError(t, reflection.Send(&reflectionv1.ServerReflectionRequest{MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{}}))
	listed, err := reflection.Recv()
	require.NoError(t, errors.Join(err, reflection.CloseSend()))
	for _, service := range listed.GetListServicesResponse().GetService() {
		for _, method := range methodsOf(service.GetName() + ".") {
			switch name := string(method.Parent().Name() + "." + method.Name()); method.Parent().Name() {
			case "Health":
			case "ServerReflection":
				assertCode(t, codes.Unauthenticated, errorOf(invoke(t, r.conn, "", method, "", false)), name)
			default:
				require.NotContains(t, w.methods, name)
				w.methods[name] = method
			}
		}
	}
	require.Len(t, w.methods, len(methodsOf("runmesh."))-len(methodsOf(private)), "the api-gateway serves every public RPC, and no other")
	return w
}

// methodsOf returns the RPCs whose full names have a prefix.
func methodsOf(prefix string) (methods []protoreflect.MethodDescriptor) {
	for file := range protoregistry.GlobalFiles.RangeFiles {
		for i := range file.Services().Len() {
			for j, all := 0, file.Services().Get(i).Methods(); j < all.Len(); j++ {
				if strings.HasPrefix(string(all.Get(j).FullName()), prefix) {
					methods = append(methods, all.Get(j))
				}
			}
		}
	}
	return methods
}

// invoke makes any kind of call with one request, and returns the first reply as JSON.
func invoke(t *testing.T, conn *grpc.ClientConn, token string, method protoreflect.MethodDescriptor, body string, keepOpen bool) (string, error) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	if token != "" {
		ctx = rpc.WithToken(ctx, token)
	}
	request, answer := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
	require.NoError(t, protojson.Unmarshal([]byte(cmp.Or(body, "{}")), request))
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/"+string(method.Parent().FullName())+"/"+string(method.Name()))
	if err != nil {
		return "", err
	}
	// A refusal shows in the reply.
	if _ = stream.SendMsg(request); !keepOpen {
		_ = stream.CloseSend()
	}
	if err := stream.RecvMsg(answer); err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	return protojson.Format(answer), nil
}

func (w *walk) expect(want codes.Code, who, token string, c rpcCase, e estate) string {
	w.t.Helper()
	text, err := invoke(w.t, w.conn, token, w.methods[c.method], e.fill(c.request), c.keepOpen)
	assertCode(w.t, want, err, c.method+" with "+who)
	return text
}

func (w *walk) tryWithoutTheRight(c rpcCase) {
	for who, token := range w.strangers {
		w.expect(codes.Unauthenticated, who, token, c, w.first)
	}
	for role := viewer; role < c.lowest; role++ {
		w.expect(codes.PermissionDenied, role.String(), w.owners[role].token, c, w.first)
	}
	rights, issuer := []keyv1.RunRight{approve, signal, steer, cancel}, w.owners[admin]
	if c.byRunToken {
		w.expect(codes.NotFound, "another run's token", issuer.runToken(w.second["RUN"], rights...).token, c, w.first)
	}
	if !c.byRunToken || c.right != 0 {
		others := slices.DeleteFunc(rights, func(right keyv1.RunRight) bool { return right == c.right })
		w.expect(codes.PermissionDenied, "a run token that lacks the right", issuer.runToken(w.first["RUN"], others...).token, c, w.first)
	}
}

// tryFromOutside includes the operator, whose only power in another tenant is over keys.
func (w *walk) tryFromOutside(c rpcCase) {
	for _, outsider := range w.outsiders {
		isOperator := outsider.keyID == ""
		if isOperator && slices.Contains([]string{"KeyService.CreateKey", "KeyService.RevokeKey"}, c.method) {
			continue
		}
		text := w.expect(*cmp.Or(c.outsider, new(codes.NotFound)), "another tenant's key", outsider.token, c, w.first)
		for _, secret := range []string{"alpha", "run_", "sbx_", w.first["KEY"], w.first["FILE"], `"count"`} {
			if c.method != "WorkflowService.GetWorkflowSchema" {
				assert.NotContains(w.t, strings.ToLower(text), secret, "%s shows another tenant's", c.method)
			}
		}
		assert.False(w.t, !isOperator && strings.Contains(text, `"running"`), "%s counts another tenant's", c.method)
	}
}

func (w *walk) tryAsOwner(c rpcCase) {
	text := w.expect(c.owner, "the owner's "+c.lowest.String(), w.owners[c.lowest].token, c, w.first)
	assert.Contains(w.t, text, w.first.fill(c.shows), c.method)
	if c.byRunToken {
		rights := slices.DeleteFunc([]keyv1.RunRight{c.right}, func(right keyv1.RunRight) bool { return right == 0 })
		w.expect(c.owner, "its run's token", w.owners[c.lowest].runToken(w.second["RUN"], rights...).token, c, w.second)
	}
}

func (w *walk) tryRoute(c routeCase) {
	expect := func(want int, who, token string) {
		got := w.send(token, w.first.fill(c.route), c.body)
		assert.Equal(w.t, want, got.code, "%s with %s", c.route, who)
		_ = got.body.Close()
	}
	for who, token := range w.strangers {
		expect(http.StatusUnauthorized, who, token)
	}
	for role := viewer; role < c.lowest; role++ {
		expect(http.StatusForbidden, role.String(), w.owners[role].token)
	}
	ownRun, otherRun := http.StatusForbidden, http.StatusForbidden
	if c.byRunToken {
		ownRun, otherRun = c.owner, http.StatusNotFound
	}
	expect(ownRun, "its run's token", w.owners[admin].runToken(w.first["RUN"]).token)
	expect(otherRun, "another run's token", w.owners[admin].runToken(w.second["RUN"]).token)
	expect(c.outsider, "another tenant's key", w.outsiders[0].token)
	expect(c.owner, "the owner's key", w.owners[c.lowest].token)
}

const private = "runmesh.private."

// tryPrivate can use the public port, because every service refuses these before it looks for a handler.
func (w *walk) tryPrivate() {
	methods := methodsOf(private)
	require.NotEmpty(w.t, methods)
	tokens := []string{w.Token, w.user("alpha", "second-operator", operator).token, w.owners[admin].token, w.owners[admin].runToken(w.first["RUN"]).token}
	for _, method := range methods {
		assertCode(w.t, codes.Unauthenticated, errorOf(invoke(w.t, w.conn, "", method, "", false)), string(method.FullName()))
		for _, token := range tokens {
			assertCode(w.t, codes.PermissionDenied, errorOf(invoke(w.t, w.conn, token, method, "", false)), string(method.FullName()))
		}
	}
}
