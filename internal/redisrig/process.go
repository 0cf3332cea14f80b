package redisrig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/sluice/sluice/internal/childproc"
)

const programVariable = "SLUICE_TEST_REDIS"

func findProgram() (string, error) {
	if name := os.Getenv(programVariable); name != "" {
		path, err := exec.LookPath(name)
		if err != nil {
			return "", fmt.Errorf("redisrig: $%s: %w", programVariable, err)
		}
		return filepath.Abs(path)
	}
	for _, name := range []string{"redis-server", "valkey-server"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("redisrig: no redis-server or valkey-server on PATH: " +
		"run `make test`, which gets one, or set " + programVariable + " to its path")
}

// spawn runs a command with its output in a fresh file at logPath.
func spawn(command []string, logPath string) (*childproc.Process, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	return childproc.Start(cmd)
}
