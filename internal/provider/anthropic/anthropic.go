// Package anthropic is the backend for Anthropic's messages API.
package anthropic

import (
	"cmp"
	"context"
	"errors"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/conductor/conductor/internal/proc"
	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/provider/internal/wire"
)

const (
	name      = "claude"
	hostedURL = "https://api.anthropic.com"
)

type backend struct {
	provider.Backend
	client  *wire.Client
	service sdk.MessageService

	baseURL, key, token string
}

// Configured reports whether the workflow or the environment gives a way to reach the API.
func Configured(config provider.Config, env []string) bool {
	return cmp.Or(config.BaseURL, config.APIKey, config.BearerToken,
		proc.Getenv(env, "ANTHROPIC_API_KEY"), proc.Getenv(env, "ANTHROPIC_AUTH_TOKEN")) != ""
}

// Open returns the backend.
func Open(config provider.Config, env []string) (provider.Provider, error) {
	// The environment's key goes only where its owner pointed it, never to a host that a workflow names.
	keyURL := cmp.Or(proc.Getenv(env, "ANTHROPIC_BASE_URL"), hostedURL)
	baseURL := cmp.Or(config.BaseURL, keyURL)
	hosted := wire.SameURL(baseURL, hostedURL)
	key, token := config.APIKey, config.BearerToken
	advice := `give the provider an "api_key" or "auth_token", since ANTHROPIC_API_KEY is not sent to this URL`
	switch {
	case key != "" || token != "":
		advice = `check the provider's "api_key" or "auth_token"`
	case hosted || wire.SameURL(baseURL, keyURL):
		key, token = proc.Getenv(env, "ANTHROPIC_API_KEY"), proc.Getenv(env, "ANTHROPIC_AUTH_TOKEN")
		advice = "check ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN"
	}
	client, err := wire.NewClient(name, baseURL, key, token)
	if err != nil {
		return nil, err
	}
	client.Advice = advice
	options := []option.RequestOption{
		option.WithBaseURL(baseURL), option.WithHTTPClient(client), option.WithMaxRetries(0),
		option.WithoutOpenTelemetry(), // a run traces every backend alike
	}
	switch {
	case token != "":
		options = append(options, option.WithAuthToken(token))
	case key != "":
		options = append(options, option.WithAPIKey(key))
	case hosted:
		return nil, provider.Errorf(provider.Unavailable, "provider %q has no key: set ANTHROPIC_API_KEY", name)
	}
	described, _ := provider.Lookup(name)
	// The SDK's whole client would read the process's environment, and link every other API.
	return &backend{Backend: described, client: client, service: sdk.NewMessageService(options...), baseURL: baseURL, key: key, token: token}, nil
}

func (b *backend) Check(ctx context.Context) (string, error) {
	if wire.SameURL(b.baseURL, hostedURL) {
		return "a key for Anthropic is set (not tried)", nil
	}
	header := wire.Credentials(b.key, b.token)
	header.Set("Anthropic-Version", "2023-06-01")
	return b.client.Check(ctx, wire.Below(b.baseURL, "v1/models"), header)
}

func (b *backend) Close() error { return b.client.Close() }

func (b *backend) Turn(ctx context.Context, request provider.Request, observe func(provider.Activity)) (provider.Reply, error) {
	request.Model = cmp.Or(request.Model, b.DefaultModel)
	stream := b.service.NewStreaming(ctx, params(request))
	defer stream.Close()
	var sum completion
	for stream.Next() {
		observe(provider.Activity{Text: sum.add(stream.Current())})
	}
	err := stream.Err()
	switch inStream, ok := errors.AsType[*sdk.Error](err); {
	case ok:
		err = wire.ParseRefusal(0, []byte(inStream.RawJSON()))
	case sum.stop == sdk.StopReasonRefusal:
		err = provider.Errorf(provider.Rejected, "the model refused to answer")
	case sum.stop != "":
		return sum.reply(request.Model), nil
	}
	return provider.Reply{Model: request.Model, Usage: sum.total()}, b.client.Explain(ctx, err)
}
