package api

import (
	"slices"

	eventv1 "github.com/runmesh/runmesh/gen/go/runmesh/event/v1"
	"github.com/runmesh/runmesh/services/internal/audit"
)

const exportChunk = 256 << 10

// ExportRun implements the EventService.
func (s *Server) ExportRun(request *eventv1.ExportRunRequest, stream eventv1.EventService_ExportRunServer) error {
	tail, err := s.tail(stream.Context(), request.GetRunId())
	if err != nil {
		return err
	}
	return audit.Export(stream.Context(), chunks{stream}, s.Journal, tail, s.Keys.Signer(), s.redactor(tail))
}

type chunks struct {
	stream eventv1.EventService_ExportRunServer
}

func (c chunks) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(slices.Clone(data), exportChunk) {
		if err := c.stream.Send(&eventv1.ExportRunResponse{Data: chunk}); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
