package compat

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/runmesh/runmesh/services/internal/modelhttp"
	"github.com/runmesh/runmesh/services/model-gateway/internal/compat/dialect"
)

const modelNotFound = "model_not_found"

// models sends the model with an id, or without one all the names, on one page.
func (r *reply) models(names []string, id string) error {
	if id != "" {
		if !slices.Contains(names, id) {
			return r.fail(&modelhttp.Error{
				Status: http.StatusNotFound, Code: modelNotFound,
				Message: fmt.Sprintf("the model %.80q is not one of those that GET %s lists", id, modelhttp.ModelsPath),
			})
		}
		return r.whole(http.StatusOK, r.model(id))
	}
	models := make([]dialect.Object, len(names))
	for i, name := range names {
		models[i] = r.model(name)
	}
	if r.dialect == modelhttp.OpenAI {
		return r.whole(http.StatusOK, dialect.Object{"object": "list", "data": models})
	}
	page := dialect.Object{"data": models, "has_more": false, "first_id": nil, "last_id": nil}
	if len(names) > 0 {
		page["first_id"], page["last_id"] = names[0], names[len(names)-1]
	}
	return r.whole(http.StatusOK, page)
}

// model dates a model from the epoch, because clients require a date and none is known.
func (r *reply) model(name string) dialect.Object {
	if r.dialect == modelhttp.OpenAI {
		return dialect.Object{"id": name, "object": "model", "created": 0, "owned_by": "runmesh"}
	}
	return dialect.Object{"id": name, "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z", "lifecycle": "active"}
}
