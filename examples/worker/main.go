// Worker shares a model provider's tokens-per-minute budget with all other workers.
// It waits until the most that a call can cost fits, and then settles the real cost.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/sluice/sluice/pkg/client"
)

const maxAnswerTokens = 295

func main() {
	jobs := flag.Int("jobs", 12, "how many prompts to send")
	flag.Parse()
	if err := run(*jobs); err != nil {
		log.Fatal(err)
	}
}

func run(jobs int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	sluice, err := client.New()
	if err != nil {
		return err
	}
	defer sluice.Close()

	w := worker{sluice, mockProvider}
	for job := 1; job <= jobs; job++ {
		answer, err := w.complete(ctx, fmt.Sprintf("Summarize support ticket number %d", job))
		if err != nil {
			return err
		}
		log.Printf("job %d cost %d tokens", job, answer.tokens)
	}
	return nil
}

type worker struct {
	sluice   *client.Client
	provider func(ctx context.Context, prompt string, maxAnswerTokens int64) (completion, error)
}

func (w worker) complete(ctx context.Context, prompt string) (completion, error) {
	estimate := client.Rate{Key: "our-account", Policy: "model-tokens", Cost: countTokens(prompt) + maxAnswerTokens}
	turn, err := w.sluice.Wait(ctx, estimate)
	if err != nil {
		return completion{}, err
	}
	answer, err := w.provider(ctx, prompt, maxAnswerTokens)
	if err != nil {
		// The provider may have counted the call, so the estimate stands.
		return completion{}, err
	}
	// A failure here only keeps the difference from other workers for a minute.
	if _, err := w.sluice.Settle(context.WithoutCancel(ctx), estimate, turn.Charge, answer.tokens); err != nil {
		log.Printf("settling: %v", err)
	}
	return answer, nil
}
