package api

import (
	"cmp"
	"iter"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/records"
)

const defaultPage, largestPage = 100, 1000

// paged is a request for one page of a list.
type paged interface {
	GetPageSize() int32
	GetPageToken() string
}

func pageSize(request paged) int {
	return min(cmp.Or(int(request.GetPageSize()), defaultPage), largestPage)
}

// pageStart reads a token of pageOf, which is the sequence of the last record before the page.
func pageStart(request paged) uint64 {
	sequence, _ := strconv.ParseUint(request.GetPageToken(), 10, 64)
	return sequence
}

func pageOf[M proto.Message, T any](request paged, all iter.Seq2[*records.Record[M], error], show func(M) T) (page []T, next string, err error) {
	var last uint64
	for record, err := range all {
		if err != nil {
			return nil, "", err
		} else if len(page) == pageSize(request) {
			return page, strconv.FormatUint(last, 10), nil
		}
		page, last = append(page, show(record.Value)), record.Sequence
	}
	return page, "", nil
}
