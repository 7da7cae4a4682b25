package rest

import (
	"net/http"
	"strings"

	triggerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/trigger/v1"
	"github.com/runmesh/runmesh/internal/units"
	"github.com/runmesh/runmesh/services/internal/config"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

// webhooks passes each request on as it came, because its signature covers the very bytes.
type webhooks struct {
	client triggerv1.WebhookServiceClient
	// token is the mesh's own, since the caller has none.
	token string
	limit units.Size
}

func (h webhooks) deliver(w http.ResponseWriter, r *http.Request) {
	body, err := readStrangersBody(w, r, h.limit, config.TooLarge("the body", "run_input", h.limit))
	if err != nil {
		refuse(w, r, err)
		return
	}

	headers := map[string]string{}
	for name := range r.Header {
		headers[strings.ToLower(name)] = strings.ToValidUTF8(r.Header.Get(name), "\uFFFD")
	}
	reply, err := h.client.DeliverWebhook(rpc.WithToken(r.Context(), h.token), &triggerv1.DeliverWebhookRequest{
		Tenant: r.PathValue("tenant"), Workflow: r.PathValue("workflow"), Headers: headers, Body: body,
	})
	if err != nil {
		writeError(w, err)
		return
	}
	writeMessage(w, reply.GetDelivery())
}
