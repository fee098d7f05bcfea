package openai

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	sdk "github.com/openai/openai-go/v3"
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
	if want := []string{".choices[].delta.reasoning_content"}; !slices.Equal(extra, want) { // which other servers add
		t.Errorf("the SDK has no %q", extra)
	}
}

func TestAFieldOfAnotherTypeSpoilsNoOther(t *testing.T) {
	var read lenient
	err := json.Unmarshal([]byte(`{"choices": [{"delta": {"reasoning_content": {}, "content": "Hi",
		"tool_calls": [{"id": "1", "function": {"name": "f", "arguments": {"a": 1}}}]}}], "usage": {"prompt_tokens": 7.0}}`), &read)
	var sum completion
	sum.add(read.chunk)
	if reply := sum.reply("m"); err != nil || reply.Text != "Hi" || reply.Usage.Input != 7 || reply.Calls[0].Arguments != `{"a": 1}` {
		t.Errorf("got %+v, %v", reply, err)
	}
}
