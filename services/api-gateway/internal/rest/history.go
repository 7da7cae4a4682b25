package rest

import (
	"net/http"
	"path"
	"strconv"

	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"

	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
)

// history serves a file of a run's checkpoint as raw bytes.
type history struct {
	client historyv1.HistoryServiceClient
}

func (h history) download(w http.ResponseWriter, r *http.Request, route map[string]string) {
	request := &historyv1.ReadStateFileRequest{}
	if err := (queryParser{}).Parse(request, r.URL.Query(), &utilities.DoubleArray{}); err != nil {
		writeError(w, invalid(err))
		return
	}
	request.RunId = route["run_id"]
	stream, err := h.client.ReadStateFile(r.Context(), request)
	var first *historyv1.ReadStateFileResponse
	if err == nil {
		first, err = stream.Recv()
	}
	if err != nil {
		writeError(w, err)
		return
	}
	describe(w.Header(), path.Base(first.GetFile().GetPath()), "")
	w.Header().Set("Content-Length", strconv.FormatInt(first.GetFile().GetSize(), 10))
	writeChunks(w, first.GetData(), stream.Recv)
}
