package local

import (
	"fmt"
	"strings"

	"github.com/conductor/conductor/internal/effect"
	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/provider"
)

// Bill is what a step or a run has used, failed and superseded calls included.
type Bill struct {
	provider.Usage
	USD      float64
	Calls    int
	Unpriced bool // some call had no price
}

// Cost returns the dollars, or nil if they are not known.
func (b Bill) Cost() *float64 {
	if b.Unpriced || b.Calls == 0 {
		return nil
	}
	return &b.USD
}

func (b Bill) plus(result *engine.Result) Bill {
	b.Usage = b.Plus(result.Reply.Usage)
	if b.Calls++; result.Cost == nil {
		b.Unpriced = true
	} else {
		b.USD += *result.Cost
	}
	return b
}

// Spender is an agent on one model, over all its visits.
type Spender struct{ Agent, Model string }

// MarshalText lets a Spender be a key in JSON.
func (s Spender) MarshalText() ([]byte, error) { return []byte(s.Agent + "/" + s.Model), nil }

// UnmarshalText reads what MarshalText wrote. A step's name has no slash.
func (s *Spender) UnmarshalText(text []byte) error {
	s.Agent, s.Model, _ = strings.Cut(string(text), "/")
	return nil
}

// Ledger holds the bills of a run, on any host.
type Ledger struct {
	Scopes   map[string]Bill  `json:"scopes"` // for the run, under "", and for every step with all that it holds
	Spenders map[Spender]Bill `json:"spenders"`
}

// NewLedger returns a ledger in which nothing is spent.
func NewLedger() Ledger { return Ledger{map[string]Bill{}, map[Spender]Bill{}} }

// Charge adds a result to its step and those around it, and reports whether it used any tokens.
func (l Ledger) Charge(step string, result *engine.Result) bool {
	if result == nil || result.Reply == nil || result.Reply.Usage == (provider.Usage{}) {
		return false
	}
	name, _, _ := strings.Cut(step[strings.LastIndexByte(step, '/')+1:], "#")
	spender := Spender{name, result.Reply.Model}
	l.Spenders[spender] = l.Spenders[spender].plus(result)
	for key := step; ; key = ParentOf(key) {
		if l.Scopes[key] = l.Scopes[key].plus(result); key == "" {
			return true
		}
	}
}

// CheckBudget refuses a model call if the budget on scope is spent, as bill says. A budget that
// only warns does so through the host.
func CheckBudget(host engine.Host, scope string, budget engine.Limits, bill Bill, effects *effect.Runner, turn *engine.Turn) error {
	model, unpriced := effects.Unpriced(turn)
	for _, limit := range []struct {
		name       string
		hit, warns bool
		message    string
	}{
		{"price", budget.USD > 0 && unpriced, budget.WarnUSD,
			fmt.Sprintf("budget_usd cannot count the model %q, whose price is unknown; give one under cost.pricing, or use budget_tokens", model)},
		{"usd", budget.USD > 0 && bill.USD >= budget.USD*(1-1e-9), budget.WarnUSD,
			fmt.Sprintf("budget_usd is spent: $%.4f of $%g; --budget-usd raises it", bill.USD, budget.USD)},
		{"tokens", budget.Tokens > 0 && bill.Input+bill.Output >= budget.Tokens, budget.WarnTokens,
			fmt.Sprintf("budget_tokens is spent: %d of %d; --budget-tokens raises it", bill.Input+bill.Output, budget.Tokens)},
	} {
		if limit.hit && !limit.warns {
			return &effect.Refusal{Kind: engine.Limit, Message: limit.message}
		} else if limit.hit {
			host.Emit(engine.Below(scope, "budget-"+limit.name), engine.Event{Type: engine.Warning, Text: limit.message})
		}
	}
	return nil
}

// spending is the Ledger of a run that this process owns.
type spending struct {
	scopes   map[string]Bill
	spenders map[Spender]Bill
}

func newSpending() spending { return spending{map[string]Bill{}, map[Spender]Bill{}} }

func (s spending) charge(rec *record) bool {
	return Ledger{s.scopes, s.spenders}.Charge(rec.Step, rec.Result)
}

type budget struct {
	scope string
	engine.Limits
}

// checkBudgets refuses a model call once any budget around it is spent.
func (b *branch) checkBudgets(turn *engine.Turn) error {
	for _, budget := range b.budgets {
		b.mu.Lock()
		bill := b.scopes[budget.scope]
		b.mu.Unlock()
		if err := CheckBudget(b, budget.scope, budget.Limits, bill, b.effects, turn); err != nil {
			return err
		}
	}
	return nil
}
