package redistest

import (
	"net/url"

	"github.com/sluice/sluice/internal/redisrig"
)

// restrict returns a URL with the manual's users, for any namespace. The store's
// own tests count with INCR.
func restrict(rig *redisrig.Rig) (string, error) {
	const password = "shared"
	u, err := url.Parse(rig.URL)
	if err != nil {
		return "", err
	}
	if u.User = url.UserPassword(DataUser, password); len(rig.Sentinels) > 0 {
		u.User = url.UserPassword(SentinelUser, password)
		u.RawQuery += "&username=" + DataUser + "&password=" + password
	}
	return u.String(), AddUsers(rig, password, "*", "+incr")
}
