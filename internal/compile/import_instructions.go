package compile

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/conductor/conductor/internal/library"
	"github.com/conductor/conductor/internal/value"
)

// mainInstructions imports a file that every session reads, as a layer of that name.
func (im *importer) mainInstructions(file, name string) {
	text, err := im.source.ReadFile(file)
	whole, _ := im.disk.ReadFile(file)
	switch body := library.Tidy(im.tree.WithoutMarkers(text)); {
	case err != nil && slices.Contains(im.disk.List(path.Dir(file)), path.Base(file)):
		im.notef(file, "not imported: %v", err)
	case body == "" || sameFile(im.tree.Root, file, agentsFile): // AGENTS.md serves every CLI from where it is
	case text != whole:
		im.notef(file, "not imported: it has a generated block already; move the rest to %s/instructions", library.Folder)
	case im.target == claude && im.tiedToFolder(file, body):
	case slices.ContainsFunc(im.lib.Instructions, func(layer *library.Instruction) bool { return layer.Body == body }):
		im.adopt(file)
	default:
		im.give(file, "layer", name, "instructions/"+name+".md", markdown(&value.Map{}, body))
	}
}

var fileImport = lazyRegexp(`(?:^|\s)@([\w.][\w./-]*\w)`)

// tiedToFolder reports Claude Code's instructions with an "@PATH" that would lead nowhere from the
// main file.
func (im *importer) tiedToFolder(file, body string) bool {
	for _, match := range fileImport().FindAllStringSubmatch(body, -1) {
		if _, err := os.Stat(im.disk.Abs(path.Join(path.Dir(file), match[1]))); err == nil && file != im.at.instructions {
			im.notef(file, "left as it is, not imported: %q is a path from its folder, and would break in %s", "@"+match[1], im.at.instructions)
			return true
		}
	}
	return false
}

func (im *importer) instructions() {
	im.mainInstructions(im.at.instructions, "00-"+im.target.name)
	if second := ".claude/CLAUDE.md"; im.target == claude && !sameFile(im.tree.Root, second, im.at.instructions) {
		im.mainInstructions(second, "01-claude")
	}
	if im.at.layer == "" {
		return
	}
	dir := folderOf(im.at.layer)
	suffix := strings.TrimPrefix(im.at.layer, dir+"/%s")
	for _, file := range without(im.below(dir, suffix), []string{agentsRule}) {
		if head, body := im.markdown(file); head != nil {
			paths := words(cmp.Or(head.Get("paths"), head.Get("applyTo")))
			if len(paths) == 0 || slices.Contains(paths, "**") {
				paths = nil
			}
			if paths == nil && im.target == claude && im.tiedToFolder(file, body) {
				continue
			}
			name := nameFor(strings.TrimSuffix(strings.TrimPrefix(file, dir+"/"), suffix))
			if im.give(file, "layer", name, "instructions/"+name+".md", markdown(rest(head, "paths", "applyTo", "name").With(object("paths", paths)), body)) {
				im.noteName(file, head, name)
			}
		}
	}
}
