package main

import (
	"fmt"

	"github.com/sluice/sluice/internal/netaddr"
	"github.com/sluice/sluice/pkg/client"
)

// connection has the flags with which a command finds the sidecar.
type connection struct {
	GRPCAddr  string `group:"Sidecar" name:"grpc-addr" default:"${grpc_addr}" help:"The sidecar's gRPC API: HOST:PORT or unix:PATH."`
	TokenFile string `group:"Sidecar" placeholder:"FILE" help:"The sidecar's bearer token."`
}

func (c connection) open(options ...client.Option) (*client.Client, error) {
	if _, err := netaddr.Parse(c.GRPCAddr); err != nil {
		return nil, exitError{fmt.Errorf("--grpc-addr: %w", err), exitUsage}
	}
	return client.New(append(options, client.WithAddr(c.GRPCAddr), client.WithTokenFile(c.TokenFile))...)
}
