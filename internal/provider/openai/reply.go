package openai

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/provider/internal/wire"
)

// opaque is the reasoning behind a tool call. Servers that send it want it back with the call.
type opaque struct {
	Reasoning string `json:"reasoning_content"`
}

// chunk is what we read of the SDK's ChatCompletionChunk, whose own decoding costs as much as the
// rest of a call. A test holds these names against the SDK's.
type chunk struct {
	Choices []struct {
		Finish string `json:"finish_reason"`
		Delta  struct {
			Content   string      `json:"content"`
			Refusal   string      `json:"refusal"`
			Reasoning string      `json:"reasoning_content"`
			Calls     []callDelta `json:"tool_calls"`
		} `json:"delta"`
	} `json:"choices"`
	Usage struct {
		Input   float64 `json:"prompt_tokens"`
		Output  float64 `json:"completion_tokens"`
		Details struct {
			Read  float64 `json:"cached_tokens"`
			Write float64 `json:"cache_write_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage"`
	Error *json.RawMessage `json:"error"`
}

type callDelta struct {
	Index    int64  `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string  `json:"name"`
		Arguments anyText `json:"arguments"`
	} `json:"function"`
}

// anyText is a string, or else the JSON that a server has sent in its place.
type anyText string

func (t *anyText) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) != nil {
		*t = anyText(data)
	}
	return nil
}

// completion adds up the chunks of a reply.
type completion struct {
	text, reasoning, refusal strings.Builder
	calls                    []*call
	byIndex                  map[int64]*call
	finish                   string
	usage                    provider.Usage
}

type call struct {
	id, name  string
	arguments strings.Builder
}

// read takes in a stream to its end, and closes it.
func (c *completion) read(events ssestream.Decoder, observe func(provider.Activity)) error {
	defer events.Close()
	for events.Next() {
		data := events.Event().Data
		if bytes.HasPrefix(data, []byte("[DONE]")) {
			return nil
		}
		var next chunk // a field of another type stays empty, as in the SDK
		if garbled, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &next)); ok {
			return garbled
		} else if next.Error != nil {
			return wire.ParseRefusal(0, data)
		}
		observe(provider.Activity{Text: c.add(next)})
	}
	return events.Err()
}

// add takes in a chunk, and returns what it adds to the reply's text.
func (c *completion) add(chunk chunk) string {
	// Some servers repeat running totals in every chunk, so the last one counts.
	if u := chunk.Usage; u.Input > 0 || u.Output > 0 {
		c.usage = provider.Usage{Input: int64(u.Input), Output: int64(u.Output), CacheRead: int64(u.Details.Read), CacheWrite: int64(u.Details.Write)}
	}
	if len(chunk.Choices) == 0 {
		return ""
	}
	choice := chunk.Choices[0]
	c.finish = cmp.Or(choice.Finish, c.finish)
	c.text.WriteString(choice.Delta.Content)
	c.refusal.WriteString(choice.Delta.Refusal)
	c.reasoning.WriteString(choice.Delta.Reasoning)
	for _, delta := range choice.Delta.Calls {
		c.addCall(delta)
	}
	return choice.Delta.Content
}

func (c *completion) addCall(delta callDelta) {
	current := c.byIndex[delta.Index]
	// Some servers give every call the index 0, and tell them apart by id.
	if current == nil || (delta.ID != "" && delta.ID != current.id && delta.Function.Name != "") {
		current = &call{id: cmp.Or(delta.ID, "call_"+rand.Text())}
		c.calls = append(c.calls, current)
		if c.byIndex == nil {
			c.byIndex = map[int64]*call{}
		}
		c.byIndex[delta.Index] = current
	}
	current.name = cmp.Or(current.name, delta.Function.Name)
	current.arguments.WriteString(string(delta.Function.Arguments))
}

func (c *completion) reply(model string) provider.Reply {
	reply := provider.Reply{
		Message: provider.Message{Role: provider.Assistant, Text: c.text.String()},
		Model:   model, Usage: c.usage, Truncated: c.finish == "length",
	}
	for _, call := range c.calls {
		reply.Calls = append(reply.Calls, provider.ToolCall{ID: call.id, Name: call.name, Arguments: cmp.Or(call.arguments.String(), "{}")})
	}
	if len(c.calls) > 0 && c.reasoning.Len() > 0 {
		reply.Opaque, _ = json.Marshal(opaque{c.reasoning.String()}) // a string always encodes
	}
	return reply
}
