package policy

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

// MaxFileBytes is the size of the largest policy file.
const MaxFileBytes = 8 << 20

// Load reads and parses a policy file.
func Load(path string) (*Set, error) {
	var content bytes.Buffer
	if err := readInto(&content, path); err != nil {
		return nil, err
	}
	return Parse(path, content.Bytes())
}

// Parse reads a policy file in YAML or JSON. Its error starts with "filename:LINE: ".
func Parse(filename string, data []byte) (*Set, error) {
	set, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", filename, err)
	}
	return set, nil
}

func parse(data []byte) (*Set, error) {
	if len(data) > MaxFileBytes {
		return nil, errorAt(1, "the file is larger than %d MiB: replace exact keys with patterns or plans", MaxFileBytes>>20)
	}
	root, err := readDocument(data)
	if err != nil {
		return nil, err
	}
	if err := checkAliases(root); err != nil {
		return nil, err
	}
	return readSet(newValue(root, "", root.Line))
}

// readInto stops one byte past the limit, which is enough for Parse to refuse the file.
func readInto(content *bytes.Buffer, path string) error {
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		_, err = content.ReadFrom(io.LimitReader(file, MaxFileBytes+1))
	}
	if err != nil {
		return unreadable(err)
	}
	return nil
}

func unreadable(err error) error {
	return fmt.Errorf("%w: give the path of a policy file that this user can read", err)
}

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("%d: %s", line, fmt.Sprintf(format, args...))
}
