// Package redisrig runs real Redis servers for tests, the demo and benchmarks:
// one server, a Sentinel group or a Cluster, on loopback ports, with no
// persistence. It can also kill them, fail them over, move slots between them
// and, through a Proxy, lose or delay their traffic.
//
// The server program is $SLUICE_TEST_REDIS if that is set, or else the
// redis-server or valkey-server on PATH.
package redisrig

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
)

// Options describe the servers of a rig.
type Options struct {
	// Replicas is the number of replicas of each primary.
	Replicas int
	// Password guards the data servers. Sentinels ask for none.
	Password string
	// TLS encrypts every link and makes servers require a client certificate.
	TLS bool
	// Args are extra arguments for each data server, such as "--maxmemory",
	// "10mb". They override the rig's own settings.
	Args []string
	// DefaultTimers leaves Redis's timeouts and its sync delay as they ship. A
	// failure then takes 15 to 30 seconds to be noticed, not 3.
	DefaultTimers bool
	// NewHost, if set, is called for a place to run each server, in place of
	// loopback. It does not go with TLS.
	NewHost func() (Host, error)
}

// Host is where a server runs.
type Host struct {
	IP string
	// Enter goes before a command, to run it there under the same process id.
	Enter []string
}

// Rig is a group of running servers.
type Rig struct {
	// URL locates the rig in go-redis's syntax, without the password.
	URL string
	// Servers are the data servers, the initial primaries first.
	Servers []*Server
	// Sentinels is empty unless the rig came from StartSentinel.
	Sentinels []*Server
	// CAFile, CertFile and KeyFile are a client's PEM files, if TLS is on.
	CAFile, CertFile, KeyFile string
	// TLSConfig holds the same three files, loaded. It is nil without TLS.
	TLSConfig *tls.Config

	options  Options
	program  string
	dir      string
	topology topology
}

// topology is what differs between one server, Sentinel and Cluster.
type topology interface {
	// form starts the servers and returns once they are ready.
	form(ctx context.Context) error
	primaries(ctx context.Context) ([]*Server, error)
	// failover returns the replica that took over, once all agree on it.
	failover(ctx context.Context, primary *Server) (*Server, error)
}

var errNoPrimary = errors.New("no live primary")

func (r *Rig) start(t topology) (_ *Rig, err error) {
	r.topology = t
	if r.options.Replicas < 0 {
		return nil, fmt.Errorf("redisrig: Replicas is %d, want 0 or more", r.options.Replicas)
	}
	if r.program, err = findProgram(); err != nil {
		return nil, err
	}
	if r.dir, err = os.MkdirTemp("", "sluice-redis-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			r.Close()
		}
	}()
	if r.options.TLS {
		if err := r.issueCertificates(); err != nil {
			return nil, fmt.Errorf("redisrig: issue certificates: %w", err)
		}
	}
	ctx, cancel := r.options.withPatience()
	defer cancel()
	if err := t.form(ctx); err != nil {
		return nil, fmt.Errorf("redisrig: %w", err)
	}
	return r, nil
}

// Close kills every server and removes its files. It may be called twice.
func (r *Rig) Close() {
	for _, s := range slices.Concat(r.Sentinels, r.Servers) {
		s.close()
	}
	_ = os.RemoveAll(r.dir)
}

// Primaries returns the current primaries that are neither killed nor frozen.
// It fails if there is none, as during a failover.
func (r *Rig) Primaries() ([]*Server, error) {
	ctx, cancel := r.options.withPatience()
	defer cancel()
	primaries, err := r.topology.primaries(ctx)
	if err == nil && len(primaries) == 0 {
		return nil, errNoPrimary
	}
	return primaries, err
}

// PrimaryFor returns the live primary that serves key. It fails if there is
// none, as during a failover.
func (r *Rig) PrimaryFor(key string) (*Server, error) {
	if c, ok := r.topology.(cluster); ok {
		ctx, cancel := r.options.withPatience()
		defer cancel()
		return c.primaryFor(ctx, key)
	}
	primaries, err := r.Primaries()
	if err != nil {
		return nil, err
	}
	return primaries[0], nil
}

// ReplicasOf returns the live servers that follow primary, in sync or not.
func (r *Rig) ReplicasOf(primary *Server) ([]*Server, error) {
	ctx, cancel := r.options.withPatience()
	defer cancel()
	return r.replicasOf(ctx, primary)
}

// AwaitReplicas returns once count replicas have all that primary has written.
func (r *Rig) AwaitReplicas(primary *Server, count int) error {
	ctx, cancel := r.options.withPatience()
	defer cancel()
	return awaitReplicas(ctx, primary, count)
}

// Failover has a replica take over from a live primary. It returns the new
// primary once every live server agrees and the old one is its online replica.
//
// A Cluster loses no write on the way. Sentinel can: the old primary accepts
// writes until it is told to follow the new one.
func (r *Rig) Failover(primary *Server) (*Server, error) {
	ctx, cancel := r.options.withPatience()
	defer cancel()
	primaries, err := r.topology.primaries(ctx)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(primaries, primary) {
		return nil, fmt.Errorf("%s is not a live primary", primary.Addr)
	}
	replicas, err := r.replicasOf(ctx, primary)
	if err != nil {
		return nil, err
	}
	if len(replicas) == 0 {
		return nil, fmt.Errorf("%s has no live replica to fail over to", primary.Addr)
	}
	successor, err := r.topology.failover(ctx, primary)
	if err != nil {
		return nil, err
	}
	// As many follow the successor as followed the old primary.
	if err := awaitReplicas(ctx, successor, len(replicas)); err != nil {
		return nil, err
	}
	return successor, nil
}

// seedURL puts the first seed in the host and the others in addr parameters.
func (r *Rig) seedURL(seeds []*Server, params url.Values) string {
	u := url.URL{Scheme: "redis", Host: seeds[0].Addr}
	if r.options.TLS {
		u.Scheme = "rediss"
	}
	u.RawQuery = params.Encode()
	for _, seed := range seeds[1:] {
		if u.RawQuery != "" {
			u.RawQuery += "&"
		}
		u.RawQuery += "addr=" + seed.Addr
	}
	return u.String()
}
