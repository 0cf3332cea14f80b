// Package wire holds what both ends of the gRPC API must agree on beyond the
// .proto: sizes, and how errors travel.
package wire

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/pkg/fault"
)

const (
	// MaxRequestBytes bounds an HTTP body and a gRPC message.
	MaxRequestBytes = 1 << 20
	// MaxHeaderBytes bounds the headers of either.
	MaxHeaderBytes = 16 << 10
	// Window is HTTP/2's flow-control window. A fixed one saves the pings with
	// which gRPC would keep measuring a loopback connection.
	Window = 1 << 20
)

var grpcCodes = map[fault.Code]codes.Code{
	fault.InvalidRequest:  codes.InvalidArgument,
	fault.UnknownPolicy:   codes.InvalidArgument,
	fault.Unsupported:     codes.Unimplemented,
	fault.Unauthenticated: codes.Unauthenticated,
	fault.LockHeld:        codes.Aborted,
	fault.LeaseLost:       codes.FailedPrecondition,
	fault.Misconfigured:   codes.Internal,
	fault.Unavailable:     codes.Unavailable,
	fault.Overloaded:      codes.ResourceExhausted,
}

// IsAnswer tells the one reply that ends a call from those that only bring news.
func IsAnswer(reply *pb.Reply) bool {
	switch reply.Response.(type) {
	case *pb.Reply_Queued, *pb.Reply_Delayed, *pb.Reply_Broken:
		return false
	}
	return true
}

// Status turns a call's error into a gRPC status with an Error among its details.
func Status(err error) error {
	if _, already := status.FromError(err); already {
		return err
	}
	detail := FromError(err)
	code, known := grpcCodes[fault.Code(detail.Code)]
	if !known {
		code = codes.Unknown
	}
	detailed, err := status.New(code, detail.Message).WithDetails(detail)
	if err != nil {
		return err
	}
	return detailed.Err()
}

// FromStatus returns the Error that Status put in err, or nil.
func FromStatus(err error) *fault.Error {
	for _, detail := range status.Convert(err).Details() {
		if e, ok := detail.(*pb.Error); ok {
			return ToError(e)
		}
	}
	return nil
}

// FromError prepares an error for sending.
func FromError(err error) *pb.Error {
	e := fault.From(err)
	return &pb.Error{Code: string(e.Code), Message: e.Message, Holders: FromHolders(e.Holders)}
}

// ToError reads what FromError sent.
func ToError(e *pb.Error) *fault.Error {
	return &fault.Error{Code: fault.Code(e.Code), Message: e.Message, Holders: ToHolders(e.Holders)}
}

// FromHolders prepares holders for sending.
func FromHolders(holders []fault.Holder) (sent []*pb.Holder) {
	for _, h := range holders {
		sent = append(sent, &pb.Holder{Owner: h.Owner, Token: h.Token, ExpiresInMs: duration.CeilMillis(h.ExpiresIn)})
	}
	return sent
}

// ToHolders reads what FromHolders sent.
func ToHolders(sent []*pb.Holder) (holders []fault.Holder) {
	for _, h := range sent {
		holders = append(holders, fault.Holder{Owner: h.Owner, Token: h.Token, ExpiresIn: duration.FromMillis(h.ExpiresInMs)})
	}
	return holders
}
