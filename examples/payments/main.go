// Payments is a service that lets each user make one payment at a time, across
// all its instances.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/sluice/sluice/pkg/client"
	"github.com/sluice/sluice/pkg/client/middleware"
)

func main() {
	addr := flag.String("addr", "127.0.0.1:8080", "where to listen")
	flag.Parse()

	// The sidecar frees this client's locks when the process ends, however it ends.
	sluice, err := client.New()
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on %s", listener.Addr())
	// Payments are slow, so that there is time to send a second one.
	server := http.Server{Handler: newService(sluice, newLedger(2*time.Second).charge), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}

type chargeFunc func(ctx context.Context, user string, token int64) error

func newService(sluice *client.Client, charge chargeFunc) http.Handler {
	// middleware.RequestKey would let a second payment with another query through.
	onePerUser := middleware.Lock{Client: sluice, Key: func(r *http.Request) string { return lockName(userOf(r)) }}

	pay := func(w http.ResponseWriter, r *http.Request) {
		// The context ends if the lock is lost. The token covers a loss that is noticed too late.
		token := middleware.Token(r.Context())
		if err := charge(r.Context(), userOf(r), token); err != nil {
			log.Printf("payment of %q: %v", userOf(r), err)
			http.Error(w, "the payment did not finish", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintf(w, "paid with token %d\n", token)
	}

	mux := http.NewServeMux()
	mux.Handle("POST /pay", requireUser(onePerUser.Wrap(http.HandlerFunc(pay))))
	return mux
}

func lockName(user string) string { return client.Key("pay", user) }

// userOf stands in for your authentication.
func userOf(r *http.Request) string { return r.Header.Get("X-User") }

func requireUser(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if userOf(r) == "" {
			http.Error(w, "send an X-User header", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
