// Login is a login form that locks out password guessing, by account and by address.
package main

import (
	"context"
	"crypto/subtle"
	"flag"
	"fmt"
	"log"
	"math"
	"net"
	"net/http"
	"strings"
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
	mux := http.NewServeMux()
	mux.Handle("POST /login", form{sluice})
	server := http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}

// addressOf needs your proxies' prefixes, if there are any in front.
var addressOf = middleware.ClientAddr()

type form struct{ sluice *client.Client }

func (f form) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Each spelling of a name must not get guesses of its own.
	user := strings.ToLower(strings.TrimSpace(r.PostFormValue("user")))
	if user == "" || len(user) > 254 {
		http.Error(w, "send a user and a password", http.StatusBadRequest)
		return
	}
	account := client.Rate{Key: user, Policy: "login-account"}
	address := client.Rate{Key: addressOf(r), Policy: "login-address"}

	// Charge before verifying. If only failures were counted, afterwards, any
	// number of guesses sent at once would all be verified.
	verdict, err := f.sluice.CheckAll(r.Context(), account, address)
	switch {
	case err != nil:
		log.Printf("login of %q: %v", user, err)
		http.Error(w, "logging in is not possible now", http.StatusServiceUnavailable)
	case !verdict.Allowed:
		w.Header().Set("Retry-After", fmt.Sprintf("%.0f", math.Ceil(verdict.RetryAfter.Seconds())))
		http.Error(w, "too many attempts", http.StatusTooManyRequests)
	case !verify(user, r.PostFormValue("password")):
		http.Error(w, "wrong user or password", http.StatusUnauthorized)
	default:
		f.forgive(r.Context(), account, address, verdict.Results[1].Charge)
		_, _ = fmt.Fprintln(w, "welcome")
	}
}

// forgive gives the address back only this attempt. A reset would let a guesser
// clear its record by logging in to an account of its own.
func (f form) forgive(ctx context.Context, account, address client.Rate, addressCharge string) {
	if err := f.sluice.Reset(ctx, account); err != nil {
		log.Printf("resetting %q: %v", account.Key, err)
	}
	if _, err := f.sluice.Settle(ctx, address, addressCharge, 0); err != nil {
		log.Printf("settling %q: %v", address.Key, err)
	}
}

// verify stands in for your password hashes.
func verify(user, password string) bool {
	return subtle.ConstantTimeCompare([]byte(password), []byte("open-sesame")) == 1 && user == "ada"
}
