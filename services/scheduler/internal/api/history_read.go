package api

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	historyv1 "github.com/runmesh/runmesh/gen/go/runmesh/history/v1"
	brokerv1 "github.com/runmesh/runmesh/gen/go/runmesh/private/broker/v1"
	"github.com/runmesh/runmesh/services/internal/rpc"
)

// ReadStateFile implements the HistoryService.
func (h *History) ReadStateFile(request *historyv1.ReadStateFileRequest, stream historyv1.HistoryService_ReadStateFileServer) error {
	name, found := sandboxPath(request.GetPath()), false
	one := &historyv1.BatchReadStateFilesRequest{RunId: request.GetRunId(), Seq: request.GetSeq(), Step: request.GetStep(), Paths: [][]byte{[]byte(name)}}
	err := h.read(stream.Context(), one, func(file *historyv1.StateFile, data []byte) error {
		switch found = true; {
		case file.GetKind() == historyv1.FileKind_FILE_KIND_LINK:
			return status.Errorf(codes.FailedPrecondition, "%.200q is a link to %.200q; read that", name, file.GetTarget())
		case file != nil && file.GetKind() != historyv1.FileKind_FILE_KIND_FILE:
			return status.Errorf(codes.FailedPrecondition, "%.200q is a folder or a pipe; name a regular file", name)
		}
		return stream.Send(&historyv1.ReadStateFileResponse{File: file, Data: data})
	})
	if err == nil && !found {
		return status.Errorf(codes.NotFound, "the run's commands had left no file %.200q by then", name)
	}
	return err
}

// BatchReadStateFiles implements the HistoryService.
func (h *History) BatchReadStateFiles(request *historyv1.BatchReadStateFilesRequest, stream historyv1.HistoryService_BatchReadStateFilesServer) error {
	return h.read(stream.Context(), request, func(file *historyv1.StateFile, data []byte) error {
		return stream.Send(&historyv1.BatchReadStateFilesResponse{File: file, Data: data})
	})
}

func (h *History) read(ctx context.Context, request *historyv1.BatchReadStateFilesRequest, send func(*historyv1.StateFile, []byte) error) error {
	then, err := h.at(ctx, request.GetRunId(), request.GetSeq())
	if err != nil {
		return err
	} else if then.hidesContent(ctx) {
		return errHiddenContent
	}
	wanted := &brokerv1.ReadCheckpointRequest{Tenant: then.tail.GetTenant()}
	if _, wanted.Id, err = then.checkpoints(ctx, request.GetStep(), 0, true); err != nil || wanted.GetId() == "" {
		return refusalStatus(err)
	}
	for _, name := range request.GetPaths() {
		wanted.Paths = append(wanted.Paths, []byte(sandboxPath(string(name))))
	}

	ctx, cancel := context.WithCancel(rpc.WithToken(ctx, h.Launcher.Token))
	defer cancel()
	// Only the wait for a broker is bounded, since the rest goes at the caller's pace.
	patience := time.AfterFunc(comparePatience, cancel)
	pieces, err := h.Launcher.Custody.ReadCheckpoint(ctx, wanted, grpc.WaitForReady(true))
	if !patience.Stop() {
		return status.Error(codes.Unavailable, "the files cannot be read, because the sandbox-broker does not answer")
	}
	for err == nil {
		var piece *brokerv1.ReadCheckpointResponse
		if piece, err = pieces.Recv(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = send(piece.GetFile(), piece.GetData())
		}
	}
	return err
}
