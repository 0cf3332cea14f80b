package redisrig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// serverSpec says what kind of server to launch.
type serverSpec struct {
	config     []string // lines of its configuration file
	args       []string
	password   string
	clusterBus bool
	// tune applies settings that no configuration file can hold, on each start.
	tune func(context.Context, *Server) error
}

// addDataServer launches a data server with extra lines of configuration.
func (r *Rig) addDataServer(ctx context.Context, config ...string) (*Server, error) {
	_, inCluster := r.topology.(cluster)
	s, err := r.launch(ctx, serverSpec{
		config: slices.Concat([]string{
			`save ""`,
			"appendonly no",
			fmt.Sprintf("requirepass %q", r.options.Password),
			fmt.Sprintf("masterauth %q", r.options.Password),
		}, r.options.hurried("repl-diskless-sync-delay 0"), config),
		args:       r.options.Args,
		password:   r.options.Password,
		clusterBus: inCluster,
	})
	if err != nil {
		return nil, err
	}
	r.Servers = append(r.Servers, s)
	return s, nil
}

// launch starts a server, on other ports if a stranger takes the first ones
// between their choice and their use.
func (r *Rig) launch(ctx context.Context, spec serverSpec) (*Server, error) {
	const attempts = 5
	host := Host{IP: loopback}
	if r.options.NewHost != nil {
		var err error
		if host, err = r.options.NewHost(); err != nil {
			return nil, err
		}
	}
	for attempt := 1; ; attempt++ {
		s := &Server{Host: host, program: r.program, tune: spec.tune}
		err := r.prepare(s, spec)
		if err == nil {
			err = s.run(ctx)
		}
		if err == nil {
			return s, nil
		}
		s.close()
		if !errors.Is(err, errPortTaken) || attempt == attempts {
			return nil, err
		}
	}
}

// prepare gives s its ports, directory, configuration file and client.
func (r *Rig) prepare(s *Server, spec serverSpec) (err error) {
	if s.port, err = reservePort(); err != nil {
		return err
	}
	if s.dir, err = os.MkdirTemp(r.dir, s.port.String()+"-"); err != nil {
		return err
	}
	s.Addr = net.JoinHostPort(s.Host.IP, s.port.String())
	s.Client = redis.NewClient(&redis.Options{
		Addr:                     s.Addr,
		Password:                 spec.password,
		TLSConfig:                r.TLSConfig,
		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})

	config := []string{"bind " + s.Host.IP, fmt.Sprintf("dir %q", s.dir)}
	if s.Host.IP != loopback {
		config = append(config, "protected-mode no")
	}
	if r.options.TLS {
		config = append(config, r.tlsDirectives(s.port)...)
	} else {
		config = append(config, "port "+s.port.String())
	}
	if spec.clusterBus {
		if s.busPort, err = reservePort(); err != nil {
			return err
		}
		config = append(config, "cluster-port "+s.busPort.String())
	}
	// A file rather than arguments, so that Sentinel can record roles in it.
	path := filepath.Join(s.dir, "server.conf")
	s.args = append([]string{path}, spec.args...)
	return os.WriteFile(path, []byte(strings.Join(slices.Concat(config, spec.config), "\n")+"\n"), 0o600)
}
