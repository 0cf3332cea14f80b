package client

import (
	"errors"
	"sync"

	pb "github.com/sluice/sluice/api/sluice/v1"
	"github.com/sluice/sluice/internal/batch"
	"github.com/sluice/sluice/internal/wire"
	"github.com/sluice/sluice/pkg/fault"
)

const (
	maxUnsent = 1 << 16
	maxCalls  = 256
)

var errSessionOver = errors.New("the session is over")

// answer has no reply if the session ended first.
type answer struct {
	reply *pb.Reply
	// neverRan means that the sidecar said that it had not taken the call.
	neverRan bool
}

// session is one stream. Calls leave in batches, and are answered in any order.
type session struct {
	stream   pb.Sluice_SessionClient
	listener listener
	unsent   *batch.Queue[*pb.Call]

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]func(answer) // nil once it is over
}

func newSession(stream pb.Sluice_SessionClient, listener listener) *session {
	return &session{stream: stream, listener: listener, unsent: batch.NewQueue[*pb.Call](maxUnsent), waiting: map[uint64]func(answer){}}
}

// start takes the call over and sends it. Unless it fails, hear gets exactly one
// answer, after any news. hear must not block.
func (s *session) start(call *pb.Call, hear func(answer)) (id uint64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting == nil {
		return 0, errSessionOver
	}
	s.lastID++
	call.Id = s.lastID
	switch call.Request.(type) {
	case *pb.Call_Extend, *pb.Call_Release:
		// A lease must not run out behind the app's own flood.
		err = s.unsent.PushUrgent(call)
	default:
		err = s.unsent.Push(call)
	}
	if err != nil {
		return 0, fault.New(fault.Overloaded, "more than %d calls are waiting to be sent to the sidecar: slow down and try again", maxUnsent)
	}
	s.waiting[s.lastID] = hear
	return s.lastID, nil
}

// cancel ends a call's wait at the sidecar. Its answer still comes.
func (s *session) cancel(id uint64) {
	// If there is no room, the wait runs on, and what it gets is given back.
	_ = s.unsent.Push(&pb.Call{Id: id, Request: &pb.Call_Cancel{Cancel: &pb.Empty{}}})
}

// serve runs until the stream ends, and then fails the calls left over. It calls
// end first, so that those which are made again don't find this session.
func (s *session) serve(end func()) {
	var sending sync.WaitGroup
	sending.Go(s.send)
	saidGoodbye := s.receive()
	end()

	s.mu.Lock()
	unanswered := s.waiting
	s.waiting = nil
	s.mu.Unlock()
	s.unsent.Close()
	sending.Wait()
	for _, hear := range unanswered {
		hear(answer{neverRan: saidGoodbye})
	}
}

func (s *session) send() {
	buffer := make([]*pb.Call, maxCalls)
	for {
		calls := s.unsent.Take(buffer)
		// A failure ends the stream, which receive finds out.
		if len(calls) == 0 || s.sendInParts(calls) != nil {
			return
		}
		clear(calls)
	}
}

// sendInParts keeps each message within the sidecar's limit. Any one valid call is.
func (s *session) sendInParts(calls []*pb.Call) error {
	request := &pb.SessionRequest{Calls: calls}
	if half := len(calls) / 2; half > 0 && request.SizeVT() > wire.MaxRequestBytes {
		return errors.Join(s.sendInParts(calls[:half]), s.sendInParts(calls[half:]))
	}
	return s.stream.Send(request)
}

func (s *session) receive() (saidGoodbye bool) {
	var hearers []func(answer)
	for {
		response, err := s.stream.Recv()
		if err != nil {
			return false
		}
		s.mu.Lock()
		for _, reply := range response.Replies {
			hearers = append(hearers, s.waiting[reply.Id])
			if wire.IsAnswer(reply) {
				delete(s.waiting, reply.Id)
			}
		}
		s.mu.Unlock()
		for i, hear := range hearers {
			if reply := response.Replies[i]; hear != nil {
				hear(answer{reply: reply})
			} else if news, ok := reply.Response.(*pb.Reply_Broken); ok {
				s.listener.broken(news.Broken)
			}
		}
		clear(hearers)
		if hearers = hearers[:0]; response.Goodbye {
			return true
		}
	}
}
