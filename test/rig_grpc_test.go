package test

import (
	"context"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	pb "github.com/sluice/sluice/api/sluice/v1"
)

// dial opens a plain gRPC connection, as a client in another language would.
func (s *sidecar) dial(t *testing.T) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(s.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// wantGRPCError wants a status with an Error detail, whose message has each of the mentions.
func wantGRPCError(t *testing.T, err error, statusCode codes.Code, code string, mentions ...string) *pb.Error {
	t.Helper()
	got := status.Convert(err)
	if got.Code() == statusCode {
		for _, detail := range got.Details() {
			if e, ok := detail.(*pb.Error); ok {
				wantEqual(t, "code", e.Code, code)
				wantEqual(t, "the status's message", got.Message(), e.Message)
				wantMention(t, e.Message, mentions...)
				return e
			}
		}
	}
	t.Fatalf("got %v, want %v with an Error among its details", err, statusCode)
	return nil
}

// rawSession is a Session stream without the Go client.
type rawSession struct {
	pb.Sluice_SessionClient
	unread map[uint64][]*pb.Reply
}

func openSession(ctx context.Context, t *testing.T, conn *grpc.ClientConn) *rawSession {
	t.Helper()
	stream, err := pb.NewSluiceClient(conn).Session(ctx)
	must(t, err)
	return &rawSession{stream, map[uint64][]*pb.Reply{}}
}

func (s *rawSession) send(t *testing.T, calls ...*pb.Call) {
	t.Helper()
	must(t, s.Send(&pb.SessionRequest{Calls: calls}))
}

// next returns the next reply to one call, and keeps those to others.
func (s *rawSession) next(t *testing.T, id uint64) *pb.Reply {
	t.Helper()
	for len(s.unread[id]) == 0 {
		response, err := s.Recv()
		must(t, err)
		for _, reply := range response.Replies {
			// This comes whenever the sidecar's subscription starts.
			if news, ok := reply.Response.(*pb.Reply_Broken); ok && news.Broken == "" {
				continue
			}
			s.unread[reply.Id] = append(s.unread[reply.Id], reply)
		}
	}
	reply := s.unread[id][0]
	s.unread[id] = s.unread[id][1:]
	return reply
}
