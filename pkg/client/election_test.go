package client_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/store"
)

// logLines drops the lines that don't fit.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func TestLeadWaitsForASidecarThatStartsLater(t *testing.T) {
	warnings := make(logLines, 1)
	defer slog.SetDefault(slog.Default())
	f := newFixture(t, store.Options{URL: store.Embedded})
	f.running.Stop()
	slog.SetDefault(slog.New(slog.NewTextHandler(warnings, nil)))

	c, results := f.client(client.WithTimeout(500*time.Millisecond)), make(chan error, 1)
	go func() { results <- c.Lead(t.Context(), "n", func(context.Context, int64) error { return nil }) }()
	storetest.Receive(t, "the warning", warnings)
	f.start()
	if err := storetest.Receive(t, "the leadership", results); err != nil {
		t.Error(err)
	}
}
