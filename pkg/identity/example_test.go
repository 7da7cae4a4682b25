package identity_test

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/runmesh/runmesh/pkg/identity"
)

// An HTTP tool with `identity: true` checks who calls it.
func Example() {
	verifier, err := identity.NewVerifier(os.Getenv("RUNMESH_MESH_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("POST /refunds", func(w http.ResponseWriter, r *http.Request) {
		call, err := verifier.Call(r.Header.Get(identity.Header), time.Now())
		switch {
		case err != nil:
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case !slices.Contains(call.Audience, "https://shop.example.com/refunds"), time.Since(call.IssuedAt.Time) > time.Minute:
			http.Error(w, "the token is for another request", http.StatusUnauthorized)
		case call.Lineage.Root().Tenant != "support":
			http.Error(w, "only support may refund", http.StatusForbidden)
		default:
			fmt.Printf("%s refunds for %s\n", call.Lineage.Actor().Name, call.Lineage.Root().Principal)
		}
	})
}
