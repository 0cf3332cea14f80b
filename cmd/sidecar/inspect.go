package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/duration"
	"github.com/sluice/sluice/internal/lockview"
	"github.com/sluice/sluice/pkg/client"
)

type locksCommand struct {
	Prefix string `arg:"" optional:"" help:"List only the names that start with this text."`
	JSON   bool   `name:"json" help:"Print JSON in place of a table."`
	connection
}

func (c *locksCommand) Run(std streams) error {
	sluice, err := c.open()
	if err != nil {
		return err
	}
	defer sluice.Close()
	var locks []client.LockState
	for state, err := range sluice.Locks(context.Background(), c.Prefix) {
		if err != nil {
			return err
		}
		locks = append(locks, state)
	}
	slices.SortFunc(locks, func(a, b client.LockState) int { return cmp.Compare(a.Name, b.Name) })
	locks = slices.CompactFunc(locks, func(a, b client.LockState) bool { return a.Name == b.Name })

	if c.JSON {
		var list lockview.List
		for _, state := range locks {
			list.Locks = append(list.Locks, lockview.NewLock(state.Name, state.Holders, state.Waiters))
		}
		return printJSON(std.out, list)
	}
	rows := [][]string{{"NAME", "OWNER", "TOKEN", "EXPIRES IN", "WAITERS"}}
	for _, state := range locks {
		for _, h := range state.Holders {
			rows = append(rows, append(holderRow(state.Name, h), strconv.FormatInt(state.Waiters, 10)))
		}
	}
	return printTable(std.out, rows)
}

func holderRow(name string, h client.Holder) []string {
	return []string{name, h.Owner, strconv.FormatInt(h.Token, 10), duration.Format(h.ExpiresIn.Round(100 * time.Millisecond))}
}

type breakCommand struct {
	Name  string `arg:"" help:"The lock."`
	Token *int64 `help:"Break only the grant with this token."`
	JSON  bool   `name:"json" help:"Print JSON in place of a table."`
	connection
}

func (c *breakCommand) Run(std streams) error {
	sluice, err := c.open()
	if err != nil {
		return err
	}
	defer sluice.Close()
	var holders []client.Holder
	if c.Token != nil {
		holders, err = sluice.BreakToken(context.Background(), c.Name, *c.Token)
	} else {
		holders, err = sluice.Break(context.Background(), c.Name)
	}
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(std.out, lockview.NewBreak(holders))
	case len(holders) == 0:
		_, err := fmt.Fprintf(std.out, "nothing to break: %q has no such holder\n", c.Name)
		return err
	}
	rows := [][]string{{"BROKEN", "OWNER", "TOKEN", "HAD LEFT"}}
	for _, h := range holders {
		rows = append(rows, holderRow(c.Name, h))
	}
	return printTable(std.out, rows)
}
