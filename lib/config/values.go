package config

// This file defines the option types that have their own syntax in flags, TOML and JSON.

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"convoy/lib/record"
)

// A Count is a positive integer as a user enters it: 5000, 5_000, 500k or 1.5M.
type Count int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *Count) UnmarshalText(text []byte) error {
	toFloatSyntax := strings.NewReplacer("_", "", " ", "", "k", "e3", "m", "e6", "g", "e9", "b", "e9")
	n, err := strconv.ParseFloat(toFloatSyntax.Replace(strings.ToLower(string(text))), 64)
	if err != nil || !(n >= 1 && n < 1e18) || math.Abs(n-math.Round(n)) > 1e-3 {
		return fmt.Errorf("%q is not a count such as 20000, 500k or 5M", text)
	}
	*c = Count(math.Round(n))
	return nil
}

// UnmarshalJSON accepts a string or a number.
func (c *Count) UnmarshalJSON(data []byte) error { return c.UnmarshalText(trimQuotes(data)) }

// Dollars is an amount of US dollars, with or without a dollar sign.
type Dollars float64

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Dollars) UnmarshalText(text []byte) error {
	n, err := strconv.ParseFloat(strings.Trim(string(text), "$ "), 64)
	if err != nil || !(n > 0 && n < 1e12) {
		return fmt.Errorf("%q is not an amount of US dollars such as 5 or 0.50", text)
	}
	*d = Dollars(n)
	return nil
}

// UnmarshalJSON accepts a string or a number.
func (d *Dollars) UnmarshalJSON(data []byte) error { return d.UnmarshalText(trimQuotes(data)) }

func trimQuotes(data []byte) []byte { return []byte(strings.Trim(string(data), `"`)) }

// A WorktreeBase is the value of --worktree[=BASE].
type WorktreeBase string

// IsBool tells kong that the flag needs no value.
func (WorktreeBase) IsBool() bool { return true }

// Decode implements kong.MapperValue.
func (b *WorktreeBase) Decode(ctx *kong.DecodeContext) error {
	*b = "HEAD"
	if ctx.Scan.Peek().Type == kong.FlagValueToken {
		*b = WorktreeBase(ctx.Scan.Pop().String())
	}
	return nil
}

// UnmarshalJSON accepts a string, or true for HEAD.
func (b *WorktreeBase) UnmarshalJSON(data []byte) error {
	switch string(data) {
	case "true":
		*b = "HEAD"
	case "false":
	default:
		return record.Unmarshal(data, (*string)(b))
	}
	return nil
}

// A List holds the values of a repeatable flag.
type List []string

// Decode implements kong.MapperValue.
func (l *List) Decode(ctx *kong.DecodeContext) error {
	token, err := ctx.Scan.PopValue("string")
	*l = append(*l, token.String())
	return err
}

// UnmarshalJSON accepts an array of strings, or a single string.
func (l *List) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = []byte("[" + string(data) + "]")
	}
	return record.Unmarshal(data, (*[]string)(l))
}
