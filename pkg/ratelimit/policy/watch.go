package policy

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	pollEvery = 500 * time.Millisecond
	// settleFor is how long new content must stand, so that a half-written file isn't taken.
	settleFor = 250 * time.Millisecond
)

// Watcher follows a policy file. It polls the content, because file events and
// modification times miss symlink swaps, bind mounts and quick rewrites.
type Watcher struct {
	path    string
	logger  *slog.Logger
	changed func(*Set)
	stop    context.CancelFunc
	running sync.WaitGroup

	// Only the polling goroutine uses these. content is from the latest read.
	content bytes.Buffer
	inForce reading

	mu      sync.Mutex
	refusal error
}

// reading is the outcome of one read of the file.
type reading struct {
	hash uint64
	err  error
}

func (r reading) same(other reading) bool { return r.hash == other.hash && sameError(r.err, other.err) }

func sameError(a, b error) bool {
	return a == nil && b == nil || a != nil && b != nil && a.Error() == b.Error()
}

// Watch loads the file and calls changed with it, once before it returns and then within
// 2 s of each good change. The calls never overlap. A nil logger is the default one.
func Watch(path string, logger *slog.Logger, changed func(*Set)) (*Watcher, error) {
	w := &Watcher{path: path, logger: cmp.Or(logger, slog.Default()), changed: changed}
	w.inForce = w.read()
	set, err := w.parse(w.inForce)
	if err != nil {
		return nil, err
	}
	changed(set)
	ctx, stop := context.WithCancel(context.Background())
	w.stop = stop
	w.running.Go(func() { w.poll(ctx) })
	return w, nil
}

// Refusal says why the file as it is now is not in force, or returns nil.
func (w *Watcher) Refusal() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.refusal
}

// Close returns once changed will not be called again. It may be called twice.
func (w *Watcher) Close() {
	w.stop()
	w.running.Wait()
}

func (w *Watcher) poll(ctx context.Context) {
	previous, judged := w.inForce, w.inForce
	for pause := pollEvery; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		latest := w.read()
		pause = pollEvery
		if !latest.same(previous) {
			previous, pause = latest, settleFor
		} else if !latest.same(judged) {
			judged = latest
			w.judge(latest)
		}
	}
}

func (w *Watcher) read() reading {
	// Opening a pipe could block for ever, and a second read of one finds nothing.
	if info, err := os.Stat(w.path); err == nil && !info.Mode().IsRegular() {
		return reading{err: unreadable(fmt.Errorf("%s is not a regular file", w.path))}
	}
	w.content.Reset()
	if err := readInto(&w.content, w.path); err != nil {
		return reading{err: err}
	}
	return reading{hash: xxhash.Sum64(w.content.Bytes())}
}

func (w *Watcher) parse(latest reading) (*Set, error) {
	if latest.err != nil {
		return nil, latest.err
	}
	return Parse(w.path, w.content.Bytes())
}

// judge puts the latest reading in force, or refuses it.
func (w *Watcher) judge(latest reading) {
	set, err := w.parse(latest)
	switch {
	case err == nil:
		if !latest.same(w.inForce) {
			w.inForce = latest
			w.changed(set)
		}
		w.logger.Info("policies reloaded", "file", w.path, "policies", len(set.all))
	case !sameError(err, w.Refusal()):
		w.logger.Error("policy file refused; the old policies stay in force", "error", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refusal = err
}
