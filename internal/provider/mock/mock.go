// Package mock is a backend that needs no model: it answers with placeholders that say so.
package mock

import (
	"context"

	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/schema"
	"github.com/conductor/conductor/internal/value"
)

// Provider answers every turn at once, and at no cost.
type Provider struct{}

// Turn returns a placeholder that fits the request's schema.
func (Provider) Turn(_ context.Context, request provider.Request, observe func(provider.Activity)) (provider.Reply, error) {
	text := "[mock reply]"
	if request.Schema != nil {
		text = value.JSON(schema.FromJSON(string(request.Schema)).Placeholder("reply"))
	}
	observe(provider.Activity{Text: text})
	return provider.Reply{Message: provider.Message{Role: provider.Assistant, Text: text}, Model: "mock"}, nil
}

// Check never fails.
func (Provider) Check(context.Context) (string, error) { return "it needs nothing", nil }

// Close does nothing.
func (Provider) Close() error { return nil }
