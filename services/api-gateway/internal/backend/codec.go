package backend

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// Codec is protobuf's, except that it passes a relayed answer on without copying it.
var Codec encoding.CodecV2 = codec{encoding.GetCodecV2(proto.Name)}

// answer is a message in the buffers that it arrived in. It can be sent once.
type answer struct{ data mem.BufferSlice }

type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, message any) error {
	relayed, ok := message.(*answer)
	if !ok {
		return c.CodecV2.Unmarshal(data, message)
	}
	data.Ref()
	relayed.data = data
	return nil
}

func (c codec) Marshal(message any) (mem.BufferSlice, error) {
	if relayed, ok := message.(*answer); ok {
		return relayed.data, nil
	}
	return c.CodecV2.Marshal(message)
}
