// Quotas is an API whose customers each get the quota of their plan, across all
// its instances.
package main

import (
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

	sluice, err := client.New()
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on %s", listener.Addr())
	server := http.Server{Handler: newService(sluice), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}

func newService(sluice *client.Client) http.Handler {
	quota := middleware.RateLimit{
		Client: sluice,
		Rate: func(r *http.Request) client.Rate {
			// The plan comes from our records, never from the request.
			c := customerOf(r)
			return client.Rate{Key: c.name, Policy: "api", Plan: c.plan}
		},
		// For this API, a few uncounted calls are better than an outage.
		FailOpen: true,
	}
	forecast := func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "sunny") }

	mux := http.NewServeMux()
	mux.Handle("GET /forecast", requireCustomer(quota.Wrap(http.HandlerFunc(forecast))))
	return mux
}

type customer struct{ name, plan string }

// customers stands in for your database. It is keyed by API key.
var customers = map[string]customer{
	"free-key":    {name: "acme"},
	"pro-key":     {name: "globex", plan: "pro"},
	"monitor-key": {name: "internal-monitor"},
}

func customerOf(r *http.Request) customer { return customers[r.Header.Get("X-Api-Key")] }

func requireCustomer(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if customerOf(r).name == "" {
			http.Error(w, "send an X-Api-Key header, such as free-key", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
