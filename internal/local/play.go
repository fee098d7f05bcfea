package local

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/conductor/conductor/internal/engine"
	"github.com/conductor/conductor/internal/provider"
	"github.com/conductor/conductor/internal/workflow"
)

// PlayQuestion is the kind of a wait for an outside client that plays the agents. The text of its
// answer is the model's reply.
const PlayQuestion engine.QuestionKind = "play"

// Part is what a client needs to play one model turn, besides the prompt.
type Part struct {
	Agent   string          `json:"agent,omitempty"`   // the library's agent, if one does this work
	Purpose string          `json:"purpose,omitempty"` // empty for the agent's own work
	System  string          `json:"system,omitempty"`
	Model   string          `json:"model,omitempty"`
	Schema  json.RawMessage `json:"schema,omitempty"`
	Tools   provider.Allow  `json:"tools"`
	Dir     string          `json:"dir"`
}

// play turns a model call into a wait, so that it parks, resumes and is answered as a gate is.
func (b *branch) play(key string, request engine.Request) (engine.Result, error) {
	turn := request.Turn
	// Whoever plays a later turn may be somebody new, so each gets the whole conversation.
	var prompt strings.Builder
	for i, message := range turn.Messages {
		if message.Role == provider.Assistant {
			fmt.Fprintf(&prompt, "\n\n<your_earlier_reply>\n%s\n</your_earlier_reply>\n\n", message.Text)
		} else if prompt.WriteString(message.Text); i+1 < len(turn.Messages) && turn.Messages[i+1].Role != provider.Assistant {
			prompt.WriteString("\n\n")
		}
	}
	path, agent := engine.ParsePath(request.Step), ""
	if request.Purpose == "" { // a judge must not be the agent whose work it judges
		agent = libraryAgent(b.Program.Root(), path)
	}
	answer, err := b.await(&Wait{
		Key: key, Hash: request.Hash(),
		Question: engine.Question{Cue: request.Cue, Kind: PlayQuestion, Step: path[len(path)-1].Name, Prompt: prompt.String(), FreeText: true, Multiline: true},
		Part: &Part{
			Agent: agent, Purpose: request.Purpose, System: b.Spec.Bundle.Mark.Show(turn.System), Model: turn.Model,
			Schema: turn.Schema, Tools: turn.Tools.Allow, Dir: turn.Tools.Dir,
		},
	})
	return engine.Result{Reply: &provider.Reply{Message: provider.Message{Role: provider.Assistant, Text: answer.Text}}}, err
}

// libraryAgent returns what the step at a path names under "uses".
func libraryAgent(flow *workflow.Workflow, path engine.Path) string {
	var step *workflow.Step
	for _, segment := range path {
		switch {
		case step != nil && step.ForEach != nil:
			step = step.ForEach.Agent
			continue
		case step != nil && step.Child != nil:
			flow = step.Child.Workflow
		}
		step = flow.Step(segment.Name)
	}
	if step == nil || step.Agent == nil {
		return ""
	}
	return step.Agent.Uses.Value
}
