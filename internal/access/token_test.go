package access

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"
)

func TestATokenOutlivesAFileThatIsEmptyOrGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "token")
		write := func(content string) error { return os.WriteFile(path, []byte(content), 0o600) }
		if err := write("old\n"); err != nil {
			t.Fatal(err)
		}
		token, err := OpenToken(path)
		wantOnly := func(changeErr error, admitted string) {
			t.Helper()
			if changeErr != nil {
				t.Fatal(changeErr)
			}
			time.Sleep(rereadEvery)
			for _, offered := range []string{"", "old", "new"} {
				if err := token.Admit("Bearer " + offered); (err == nil) != (offered == admitted) {
					t.Errorf("offering %q: got %v, want only %q admitted", offered, err, admitted)
				}
			}
		}
		wantOnly(err, "old")
		wantOnly(write(""), "old")
		wantOnly(os.Remove(path), "old")
		wantOnly(write("new"), "new")
	})
}
