package main

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rivo/uniseg"
)

func printJSON[T any](w io.Writer, value T) error {
	return json.MarshalEncode(jsontext.NewEncoder(w), value)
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
