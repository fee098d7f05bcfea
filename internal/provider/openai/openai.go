// Package openai is the backend for OpenAI's chat completions, and any server that speaks them.
package openai

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/conductor/conductor/internal/proc"
	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/provider/internal/wire"
)

const hostedURL = "https://api.openai.com/v1"

type backend struct {
	provider.Backend
	client  *wire.Client
	service sdk.ChatCompletionService
	hosted  bool

	baseURL, key string

	mu     sync.Mutex
	quirks map[string]quirks // by model, since a gateway serves many kinds
}

// Open returns the backend openai, or the preset of it that config names.
func Open(config provider.Config, env []string) (provider.Provider, error) {
	// OPENAI_API_KEY goes only where its owner pointed it, never to a host that a workflow names.
	keyURL := cmp.Or(proc.Getenv(env, "OPENAI_BASE_URL"), hostedURL)
	baseURL := cmp.Or(config.BaseURL, presetURL(config.Name, env), keyURL)
	hosted := wire.SameURL(baseURL, hostedURL)
	key, advice := config.APIKey, `give the provider an "api_key", since OPENAI_API_KEY is not sent to this URL`
	options := []option.RequestOption{option.WithBaseURL(baseURL), option.WithMaxRetries(0)}
	switch {
	case key != "":
		advice = `check the provider's "api_key"`
	case hosted || wire.SameURL(baseURL, keyURL):
		key, advice = proc.Getenv(env, "OPENAI_API_KEY"), "check OPENAI_API_KEY"
		if id := proc.Getenv(env, "OPENAI_ORG_ID"); id != "" {
			options = append(options, option.WithOrganization(id))
		}
		if id := proc.Getenv(env, "OPENAI_PROJECT_ID"); id != "" {
			options = append(options, option.WithProject(id))
		}
	}
	if key != "" {
		options = append(options, option.WithAPIKey(key))
	} else if hosted {
		return nil, provider.Errorf(provider.Unavailable, "provider %q has no key: set OPENAI_API_KEY, or OPENAI_BASE_URL for a compatible server", config.Name)
	}
	client, err := wire.NewClient(config.Name, baseURL, key)
	if err != nil {
		return nil, err
	}
	client.Advice = advice
	described, _ := provider.Lookup(config.Name)
	return &backend{
		Backend: described, client: client, hosted: hosted, baseURL: baseURL, key: key, quirks: map[string]quirks{},
		// The SDK's whole client would read the process's environment, and link every other API.
		service: sdk.NewChatCompletionService(append(options, option.WithHTTPClient(client))...),
	}, nil
}

func presetURL(name string, env []string) string {
	switch name {
	case "litellm":
		return cmp.Or(proc.Getenv(env, "OPENAI_BASE_URL"), "http://localhost:4000/v1")
	case "ollama":
		// It ignores OPENAI_BASE_URL: who picks ollama expects the prompt to stay with Ollama.
		host := strings.TrimRight(cmp.Or(proc.Getenv(env, "OLLAMA_HOST"), "localhost"), "/")
		if strings.Contains(host, "://") {
			return host + "/v1"
		}
		if _, _, err := net.SplitHostPort(host); err != nil {
			host = net.JoinHostPort(strings.Trim(host, "[]"), "11434")
		}
		return "http://" + host + "/v1"
	}
	return ""
}

func (b *backend) Check(ctx context.Context) (string, error) {
	if b.hosted {
		return "a key for OpenAI is set (not tried)", nil
	}
	return b.client.Check(ctx, wire.Below(b.baseURL, "models"), wire.Credentials("", b.key))
}

func (b *backend) Close() error { return b.client.Close() }

func (b *backend) Turn(ctx context.Context, request provider.Request, observe func(provider.Activity)) (provider.Reply, error) {
	request.Model = cmp.Or(request.Model, b.DefaultModel)
	if request.Model == "" {
		return provider.Reply{}, provider.Errorf(provider.Rejected, `provider %q has no default model: set "default_model" under "runtime", or pass --model`, b.Name)
	}
	known := b.learn(request.Model, 0)
	for {
		reply, finished, err := b.complete(ctx, request, known, observe)
		if finished {
			return reply, nil
		}
		found := refused(err, request) &^ known
		if found == 0 {
			return provider.Reply{Model: reply.Model, Usage: reply.Usage}, b.client.Explain(ctx, err)
		}
		known = b.learn(request.Model, found)
	}
}

// learn adds to what is known of a model's server, and returns all of it.
func (b *backend) learn(model string, found quirks) quirks {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.quirks[model] |= found
	return b.quirks[model]
}

// complete makes one call, and reports whether it brought a whole reply.
func (b *backend) complete(ctx context.Context, request provider.Request, known quirks, observe func(provider.Activity)) (provider.Reply, bool, error) {
	var response *http.Response
	err := b.service.NewStreaming(ctx, params(request, known, b.hosted), option.WithResponseInto(&response)).Err()
	var sum completion
	if err == nil {
		err = sum.read(ssestream.NewDecoder(response), observe)
	}
	reply := sum.reply(request.Model)
	if _, refused := errors.AsType[*wire.Refusal](err); refused {
		return reply, false, err
	}
	if sum.refusal.Len() > 0 || sum.finish == "content_filter" {
		return reply, false, provider.Errorf(provider.Rejected, "the model refused to answer: %s", cmp.Or(sum.refusal.String(), "a content filter stopped it"))
	}
	// Once the model has finished, a broken connection loses only the usage. The reply is paid for.
	return reply, sum.finish != "", err
}
