package main

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/rivo/uniseg"
)

// bareControl matches the control characters that JSON leaves as they are, and a terminal may act on.
var bareControl = regexp.MustCompile(`[\x7f-\x9f]`)

func printJSON[T any](w io.Writer, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(w, bareControl.ReplaceAllStringFunc(string(encoded), func(control string) string {
		return fmt.Sprintf(`\u%04x`, []rune(control)[0])
	}))
	return err
}

// printTable measures cells as a terminal does, which text/tabwriter doesn't for wide characters.
func printTable(w io.Writer, rows [][]string) error {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i] = printable(row[i])
			widths[i] = max(widths[i], uniseg.StringWidth(row[i]))
		}
	}
	out := bufio.NewWriter(w)
	for _, row := range rows {
		last := len(row) - 1
		for i, cell := range row[:last] {
			_, _ = out.WriteString(cell + strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell)+2))
		}
		_, _ = out.WriteString(row[last] + "\n")
	}
	return out.Flush()
}

// printable quotes text that a terminal would act on, or that has space at an end.
func printable(text string) string {
	if quoted := strconv.Quote(text); quoted[1:len(quoted)-1] != strings.ReplaceAll(text, `\`, `\\`) || strings.TrimSpace(text) != text {
		return quoted
	}
	return text
}
