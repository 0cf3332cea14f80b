// Package secret reads passwords and tokens from files.
package secret

import (
	"fmt"
	"os"
	"strings"
)

// Read returns the file's text without the byte order mark and the line ending
// that editors add.
func Read(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	value := strings.TrimRight(strings.TrimPrefix(string(content), "\uFEFF"), "\r\n")
	if value == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return value, nil
}
