package clienttest

import (
	"os"
	"path/filepath"
	"testing"
)

// Option changes a setting of New.
type Option func(*settings)

type settings struct {
	policies *string
}

// Policies gives the sidecar a policy file with this content. A mistake in it fails the test.
func Policies(yaml string) Option { return func(s *settings) { s.policies = &yaml } }

// policyFile returns no path if there are no policies.
func (s settings) policyFile(t testing.TB) string {
	t.Helper()
	if s.policies == nil {
		return ""
	}
	path := filepath.Join(t.TempDir(), "policies.yaml")
	if err := os.WriteFile(path, []byte(*s.policies), 0o600); err != nil {
		t.Fatalf("clienttest: %v", err)
	}
	return path
}
