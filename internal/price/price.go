// Package price turns counts of tokens into dollars.
package price

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/conductor/conductor/internal/provider"
)

// Price is in US dollars for a million tokens.
type Price struct {
	Input, Output, CacheRead, CacheWrite float64

	long surcharge
}

// surcharge multiplies the rates of a whole request whose prompt has more tokens than above.
type surcharge struct {
	above         int64
	input, output float64
}

// Of returns the cost of one request. Usage.Input includes the cached tokens, which are charged once.
func (p Price) Of(u provider.Usage) float64 {
	if p.long.above > 0 && u.Input > p.long.above {
		return p.cost(u, p.long.input, p.long.output)
	}
	return p.cost(u, 1, 1)
}

// OfSum returns the cost of several requests that were counted together, as a backend with its own
// tool loop counts them. A sum does not show whether any prompt was long, so it has no surcharge.
func (p Price) OfSum(u provider.Usage) float64 { return p.cost(u, 1, 1) }

func (p Price) cost(u provider.Usage, inputFactor, outputFactor float64) float64 {
	fresh := max(0, u.Input-u.CacheRead-u.CacheWrite)
	input := float64(fresh)*p.Input + float64(u.CacheRead)*p.CacheRead + float64(u.CacheWrite)*p.CacheWrite
	return (input*inputFactor + float64(u.Output)*p.Output*outputFactor) / 1e6
}

// Table holds a workflow's own prices, by model.
type Table map[string]Price

// Lookup returns a model's price: the table's own, or else the built-in one. A dated snapshot with
// no price of its own has that of its model, since APIs answer with the snapshot's name.
func (t Table) Lookup(model string) (Price, bool) {
	if p, ok := t[model]; ok {
		return p, true
	}
	name := respell(model)
	for _, table := range []Table{t, builtin()} {
		for _, name := range []string{name, snapshot().ReplaceAllString(name, "")} {
			if p, ok := table.spelt(name); ok {
				return p, true
			}
		}
	}
	return Price{}, false
}

// spelt finds a model under any of its spellings, and under the same one every time.
func (t Table) spelt(name string) (Price, bool) {
	found := ""
	for key := range t {
		if respell(key) == name && (found == "" || key < found) {
			found = key
		}
	}
	return t[found], found != ""
}

var snapshot = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`-20\d\d(-\d\d-\d\d|\d{4})$`)
})

// respell drops the differences between names that surely mean one model.
func respell(model string) string {
	if strings.HasPrefix(model, "claude-") { // Copilot writes 4.5 where Anthropic writes 4-5
		model = strings.ReplaceAll(model, ".", "-")
	}
	return strings.TrimSuffix(model, "-latest")
}

// Format writes dollars as "$0.42". A small cost never reads as nothing.
func Format(dollars float64) string {
	switch {
	case dollars <= 0 || dollars >= 0.01:
		return fmt.Sprintf("$%.2f", dollars)
	case dollars < 0.0001:
		return "<$0.0001"
	}
	return fmt.Sprintf("$%.4f", dollars)
}
