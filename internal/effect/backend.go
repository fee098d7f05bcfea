package effect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/provider"
	backends "github.com/conductor/conductor/internal/provider/backend"
	"github.com/conductor/conductor/internal/secret"
)

// backend is an open provider, with what all its callers share.
type backend struct {
	provider.Provider
	provider.Backend

	mu        sync.Mutex
	notBefore time.Time // set by a rate limit
}

// target applies the choices to a turn.
func (c Choices) target(asked *engine.Turn) *engine.Turn {
	turn := *asked
	if c.Provider != "" {
		turn.Provider = provider.Config{Name: c.Provider}
	}
	turn.Model = cmp.Or(c.Model, turn.Model)
	return &turn
}

// target also turns a tier into the backend's model.
func (r *Runner) target(asked *engine.Turn) *engine.Turn {
	turn := r.Choices.target(asked)
	turn.Model = r.Program.ModelOn(turn.Provider.Name, turn.Model)
	return turn
}

// unavailable refuses a backend that is not set up, and lists those that are.
func unavailable(err error, name string, env []string) error {
	return &Refusal{Kind: engine.ProviderError, Message: err.Error() + "\n" + backends.Alternatives(env, name)}
}

// Ready says which backend a provider object would mean in a run, or why this machine cannot use
// it. It calls nothing.
func (c Choices) Ready(config provider.Config, secrets *secret.Keeper, env []string) (string, error) {
	config, err := secret.Resolve(secrets, c.target(&engine.Turn{Provider: config}).Provider)
	if err != nil {
		return "", err
	}
	opened, name, err := backends.Open(config, env)
	if err != nil {
		return "", errors.New(secrets.Redact(unavailable(err, config.Name, env).Error()))
	}
	return name, opened.Close()
}

func (r *Runner) backend(config provider.Config) (*backend, error) {
	id, _ := json.Marshal(config) // plain data
	r.mu.Lock()
	defer r.mu.Unlock()
	if b := r.backends[string(id)]; b != nil {
		return b, nil
	}
	opener, env := r.Open, r.Environ
	if about, _ := provider.Lookup(config.Name); opener == nil && about.OwnLoop {
		env = r.family.Environ(env) // it starts a process
	}
	if opener == nil {
		opener = backends.Open
	}
	opened, name, err := opener(config, env)
	if err != nil {
		return nil, unavailable(err, config.Name, r.Environ)
	}
	b := &backend{Provider: opened}
	b.Backend, _ = provider.Lookup(name)
	r.backends[string(id)] = b
	return b, nil
}

// Unpriced returns the model that a turn would pay for, if its price is unknown.
func (r *Runner) Unpriced(asked *engine.Turn) (model string, unpriced bool) {
	turn := r.target(asked)
	about, _ := provider.Lookup(turn.Provider.Name)
	model = cmp.Or(turn.Model, about.DefaultModel)
	_, priced := r.prices.Lookup(model)
	return model, !priced && r.Player == nil && about.Name != "mock"
}

// Limited reports whether a rate limit holds any backend back.
func (r *Runner) Limited() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, b := range r.backends {
		if time.Until(b.resumesAt()) > 0 {
			return true
		}
	}
	return false
}

// Admit waits until a turn's backend may be called: one rate limit slows all its callers.
func (r *Runner) Admit(ctx context.Context, asked *engine.Turn) error {
	config, err := secret.Resolve(r.Secrets, r.target(asked).Provider)
	if err != nil {
		return nil // Do says why
	}
	b, err := r.backend(config)
	for err == nil && time.Until(b.resumesAt()) > 0 {
		select {
		case <-time.After(time.Until(b.resumesAt())):
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

func (b *backend) resumesAt() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.notBefore
}

func (b *backend) slowDown(wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if until := time.Now().Add(wait); until.After(b.notBefore) {
		b.notBefore = until
	}
}
