// Leader runs a scheduler on one of its instances, and on another when that one goes.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/sluice/sluice/pkg/client"
)

const election = "scheduler"

func main() {
	name := flag.String("name", fmt.Sprint("pid-", os.Getpid()), "what others call this instance, such as its address")
	flag.Parse()
	if err := run(*name); err != nil {
		log.Fatal(err)
	}
}

func run(name string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	sluice, err := client.New()
	if err != nil {
		return err
	}
	defer sluice.Close()

	go reportLeader(ctx, sluice)
	// After a loss, Lead campaigns again by itself.
	err = sluice.Lead(ctx, election, schedule, client.Owner(name))
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// schedule must return soon after ctx ends: another instance may be about to lead.
func schedule(ctx context.Context, token int64) error {
	for ctx.Err() == nil {
		// Send the token with each write, so that the resource can refuse an old leader.
		log.Printf("leading with token %d", token)
		pause(ctx)
	}
	log.Printf("stepping down: %v", context.Cause(ctx))
	return nil
}

// reportLeader's answer can be stale: use it to route requests, never to decide who may write.
func reportLeader(ctx context.Context, sluice *client.Client) {
	var reported int64
	for ; ctx.Err() == nil; pause(ctx) {
		leader, found, err := sluice.Leader(ctx, election)
		if err != nil {
			log.Printf("can't tell who leads: %v", err)
		} else if found && leader.Token != reported {
			reported = leader.Token
			log.Printf("the leader is %s", leader.Owner)
		}
	}
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Second):
	}
}
