package redisrig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/childproc"
)

// Server is one data server or sentinel.
type Server struct {
	// Addr is the server's host:port.
	Addr string
	// Host is where it runs.
	Host Host
	// Client talks to this server alone. It stays usable across a Restart.
	Client *redis.Client

	port    port
	busPort port // only in a Cluster
	dir     string
	program string
	args    []string
	tune    func(context.Context, *Server) error

	mu      sync.Mutex
	process *childproc.Process
	frozen  bool
}

var errPortTaken = errors.New("port taken")

// Pid returns the id of the server's latest process.
func (s *Server) Pid() int { return s.current().Pid }

// Log returns what the server's latest process has logged.
func (s *Server) Log() string {
	log, _ := os.ReadFile(s.logPath())
	return string(log)
}

func (s *Server) logPath() string { return filepath.Join(s.dir, "server.log") }

// Kill ends the server with SIGKILL and returns once it is gone.
func (s *Server) Kill() {
	if p := s.current(); p != nil {
		p.Kill()
	}
}

// Restart kills the server if it runs, then starts it on the same port with no
// data. It keeps its Cluster identity and what Sentinel last made of it.
// Restart returns once it answers, which may be before it has rejoined.
func (s *Server) Restart() error {
	s.Kill()
	// A replica keeps the snapshot of its last full sync even with saving off.
	if err := os.Remove(filepath.Join(s.dir, "dump.rdb")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	ctx, cancel := Options{}.withPatience()
	defer cancel()
	return s.run(ctx)
}

// Freeze stops the server with SIGSTOP. Its connections stay open and silent.
func (s *Server) Freeze() { s.setFrozen(true, syscall.SIGSTOP) }

// Thaw lets a frozen server go on.
func (s *Server) Thaw() { s.setFrozen(false, syscall.SIGCONT) }

func (s *Server) setFrozen(frozen bool, signal syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.frozen = frozen
	_ = s.process.Signal(signal) // fails only if the server is dead
}

func (s *Server) current() *childproc.Process {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.process
}

func (s *Server) isLive() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.frozen && s.process.Running()
}

// live returns the servers that can answer.
func live(servers []*Server) []*Server {
	var found []*Server
	for _, s := range servers {
		if s.isLive() {
			found = append(found, s)
		}
	}
	return found
}

// run starts a process and returns once it answers.
func (s *Server) run(ctx context.Context) error {
	p, err := spawn(slices.Concat(s.Host.Enter, []string{s.program}, s.args), s.logPath())
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.process, s.frozen = p, false
	s.mu.Unlock()

	err = await(ctx, s.Addr+" to answer", func() error {
		if !p.Running() {
			return nil // nothing left to wait for
		}
		return s.checkAnswers(ctx, p.Pid)
	})
	if err == nil && !p.Running() {
		err = fmt.Errorf("%s exited on start", s.program)
	}
	if err != nil {
		p.Kill()
		log := s.Log()
		if strings.Contains(log, "Address already in use") {
			err = errPortTaken
		}
		return fmt.Errorf("start a server on %s: %w; its log:\n%s", s.Addr, err, log)
	}
	if s.tune != nil {
		return s.tune(ctx, s)
	}
	return nil
}

func (s *Server) checkAnswers(ctx context.Context, pid int) error {
	// Dial by hand first: go-redis logs failed dials and backs off after them.
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.Addr)
	if err != nil {
		return err
	}
	_ = conn.Close()
	info, err := s.info(ctx, "server")
	if err != nil {
		return err
	}
	if info["process_id"] != strconv.Itoa(pid) {
		return errPortTaken
	}
	return nil
}

// info returns the fields of one section of INFO.
func (s *Server) info(ctx context.Context, section string) (map[string]string, error) {
	text, err := s.Client.Info(ctx, section).Result()
	if err != nil {
		return nil, fmt.Errorf("INFO on %s: %w", s.Addr, err)
	}
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields, nil
}

// command runs a command whose reply matters only if it is an error.
func (s *Server) command(ctx context.Context, words ...string) error {
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	if err := s.Client.Do(ctx, args...).Err(); err != nil {
		return fmt.Errorf("%s on %s: %w", strings.Join(words[:min(2, len(words))], " "), s.Addr, err)
	}
	return nil
}

func (s *Server) close() {
	if s.Client != nil {
		_ = s.Client.Close()
	}
	s.Kill()
	s.port.release()
	s.busPort.release()
}
