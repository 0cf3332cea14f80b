package store_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/redisrig"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/storetest"
	"github.com/sluice/sluice/pkg/fault"
	"github.com/sluice/sluice/pkg/store"
)

func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTLSAndPasswordOnEveryTopology(t *testing.T) {
	starts := map[string]func(redisrig.Options) (*redisrig.Rig, error){"single": redisrig.StartSingle}
	maps.Copy(starts, replicated)
	for name, start := range starts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig := redistest.Start(t, start, redisrig.Options{Replicas: 1, TLS: true, Password: "s3 cret"})
			good := store.Options{
				URL: rig.URL, CAFile: rig.CAFile, CertFile: rig.CertFile, KeyFile: rig.KeyFile,
				PasswordFile: writeFile(t, filepath.Join(t.TempDir(), "password"), "\uFEFFs3 cret\r\n"),
			}
			newCounter(t, good).want(t, store.Grant, "k", 1)

			untrusted, anonymous := good, good
			untrusted.CAFile, anonymous.PasswordFile = "", ""
			storetest.WantFault(t, newCounter(t, untrusted).try(store.Rate, "k").Err, fault.Misconfigured, "--redis-ca-file")
			storetest.WantFault(t, newCounter(t, anonymous).try(store.Rate, "k").Err, fault.Misconfigured, "--redis-password-file")
		})
	}
}

func TestThePasswordFileIsReadForEachConnection(t *testing.T) {
	rig := redistest.Start(t, redisrig.StartSingle, redisrig.Options{Password: "right"})
	file := writeFile(t, filepath.Join(t.TempDir(), "password"), "mistaken\n")
	c := newCounter(t, store.Options{URL: rig.URL, PasswordFile: file})
	err := c.try(store.Rate, "k").Err
	if storetest.WantFault(t, err, fault.Misconfigured); strings.Contains(err.Error(), "mistaken") {
		t.Errorf("the error has the password: %v", err)
	}
	writeFile(t, file, "right\n")
	redistest.Eventually(t, "the new password to be used", func() bool { return c.try(store.Rate, "k").Err == nil })
}

func TestTheURLCarriesUserPasswordAndDatabase(t *testing.T) {
	server := redistest.Start(t, redisrig.StartSingle, redisrig.Options{Password: "admin"}).Servers[0]
	server.Client.Do(t.Context(), "acl", "setuser", "app", "on", ">p@ss", "~*", "+@all")
	newCounter(t, store.Options{URL: "redis://app:p%40ss@" + server.Addr + "/3"}).want(t, store.Rate, "k", 1)
	if keyspace := server.Client.Info(t.Context(), "keyspace").Val(); !strings.Contains(keyspace, "db3:keys=1") {
		t.Errorf("the key is not in database 3:\n%s", keyspace)
	}

	sentinel := redistest.Start(t, redisrig.StartSentinel, redisrig.Options{Password: "data"})
	newCounter(t, store.Options{URL: sentinel.URL + "&password=data"}).want(t, store.Rate, "k", 1)
}

func TestBadOptionsNameTheirFlagAndHideThePassword(t *testing.T) {
	notPEM := writeFile(t, filepath.Join(t.TempDir(), "file"), "text")
	for flag, options := range map[string][]store.Options{
		"--redis": {
			{}, {URL: "127.0.0.1:1"}, {URL: "http://127.0.0.1:1"}, {URL: "redis://"}, {URL: "redis://127.0.0.1:1?typo=1"},
			{URL: "redis://:hunter2@127.0.0.1:port"}, {URL: "redis://:hunter2%zz@127.0.0.1:1"}, {URL: "redis://u:1/hunter2@127.0.0.1:1"},
			{URL: "redis://u:1#hunter2@127.0.0.1:1"}, {URL: "redis://u:1?hunter2@127.0.0.1:1"}, {URL: "redis://127.0.0.1:1", CAFile: notPEM},
		},
		"--redis-password-file": {{URL: "redis://127.0.0.1:1", PasswordFile: notPEM + "-missing"}},
		"--redis-ca-file":       {{URL: "rediss://127.0.0.1:1", CAFile: notPEM}},
		"--redis-key-file":      {{URL: "rediss://127.0.0.1:1", CertFile: notPEM}},
		"--namespace":           {{URL: store.Embedded, Namespace: "a:b"}, {URL: store.Embedded, Namespace: "{a}"}},
		"--redis-timeout":       {{URL: store.Embedded, Timeout: -1}},
		"--lock-replicas":       {{URL: store.Embedded, Replicas: new(-1)}},
	} {
		for _, o := range options {
			s, err := store.Open(o)
			if err == nil {
				s.Close()
			}
			if err == nil || !strings.Contains(err.Error(), flag) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%+v: got %v, want an error that names %s", o, err, flag)
			}
		}
	}
}
