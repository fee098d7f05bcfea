package openai

import (
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/conductor/conductor/internal/provider"
)

// paths lists the JSON paths of a type's fields.
func paths(t reflect.Type, prefix string) (all []string) {
	if t.Kind() == reflect.Slice {
		return paths(t.Elem(), prefix+"[]")
	} else if t.Kind() != reflect.Struct {
		return []string{prefix}
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			all = append(all, paths(field.Type, prefix+"."+name)...)
		}
	}
	return all
}

func TestEveryFieldThatIsReadIsTheSDKs(t *testing.T) {
	theirs := paths(reflect.TypeFor[sdk.ChatCompletionChunk](), "")
	extra := slices.DeleteFunc(paths(reflect.TypeFor[chunk](), ""), func(path string) bool { return slices.Contains(theirs, path) })
	// Other servers add the first. The SDK looks for the second before it decodes a chunk.
	if want := []string{".choices[].delta.reasoning_content", ".error"}; !slices.Equal(extra, want) {
		t.Errorf("the SDK has no %q", extra)
	}
}

func readEvents(events ...string) (provider.Reply, error) {
	body := io.NopCloser(strings.NewReader("data: " + strings.Join(events, "\n\ndata: ") + "\n\n"))
	var sum completion
	err := sum.read(ssestream.NewDecoder(&http.Response{Body: body}), func(provider.Activity) {})
	return sum.reply("m"), err
}

func TestAFieldOfAnotherTypeSpoilsNoOther(t *testing.T) {
	reply, err := readEvents(`{"choices": [{"delta": {"reasoning_content": {}, "content": "Hi", ` +
		`"tool_calls": [{"id": "1", "function": {"name": "f", "arguments": {"a": 1}}}]}}], "usage": {"prompt_tokens": 7.0}}`)
	if err != nil || reply.Text != "Hi" || reply.Usage.Input != 7 || reply.Calls[0].Arguments != `{"a": 1}` {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestWhatEndsAStream(t *testing.T) {
	const piece = `{"choices": [{"delta": {"content": "a"}}]}`
	for _, c := range []struct{ event, text, fault string }{
		{"[DONE]", "a", ""},
		{`{"error": null}`, "aa", ""},
		{`{"error": {"message": "overloaded"}}`, "a", "overloaded"},
		{`{"error": "overloaded"}`, "a", "overloaded"},
		{`{"choices": [`, "a", "unexpected end"},
	} {
		reply, err := readEvents(piece, c.event, piece)
		if reply.Text != c.text || (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
			t.Errorf("%s: got %q, %v", c.event, reply.Text, err)
		}
	}
}
