package library

import (
	"github.com/conductor/conductor/internal/diag"
)

// Instruction is one layer of the text that every session starts with.
type Instruction struct {
	Name, Body string
	Pos        diag.Pos
	Paths      []string // the globs of the files that it is about; empty for always
}

func (r Reader) instructions() []*Instruction {
	var layers []*Instruction
	for _, file := range r.list("instructions") {
		name, extension := splitExtension(file)
		if extension != ".md" {
			r.stray(r.path("instructions", file), "instructions/NN-NAME.md")
			continue
		}
		if head, body := r.Markdown(r.path("instructions", file)); head != nil {
			r.checkName(name, head.Pos)
			r.known(head, "the front matter of instructions", "paths", "description")
			layers = append(layers, &Instruction{name, body, head.Pos, Values(r.words(head.Get("paths"), "paths"))})
		}
	}
	return layers
}
