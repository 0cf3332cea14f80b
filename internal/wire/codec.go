package wire

import (
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// Codec is gRPC's protobuf codec, but uses a message's generated methods if it
// has them. They are several times quicker, and leave it to Sluice to refuse bad
// UTF-8, which then fails one call rather than its whole stream.
var Codec encoding.CodecV2 = codec{encoding.GetCodecV2(proto.Name)}

type codec struct{ encoding.CodecV2 }

type generated interface {
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	message, ok := v.(generated)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	encoded, err := message.MarshalVT()
	return mem.BufferSlice{mem.SliceBuffer(encoded)}, err
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	message, ok := v.(generated)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	buffer := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer buffer.Free()
	return message.UnmarshalVT(buffer.ReadOnlyData())
}
