package compile

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/library"
)

func (im *importer) skills() {
	root := folderOf(im.at.skill)
	for _, folder := range im.disk.List(root) {
		dir := path.Join(root, folder)
		if files := im.below(dir, library.SkillFile); slices.Contains(files, path.Join(dir, library.SkillFile)) {
			im.skill(dir)
		}
	}
}

func (im *importer) skill(dir string) {
	file := path.Join(dir, library.SkillFile)
	head, body := im.markdown(file)
	if head == nil {
		return
	}
	name := nameFor(cmp.Or(textOf(head, "name"), path.Base(dir)))
	compiled := path.Join(path.Dir(dir), name)
	if compiled != dir && len(im.disk.List(dir)) > 1 {
		im.notef(file, "left as it is, not imported: its name would move it to %q and break the paths to its other files; give the skill and its folder the same name", compiled)
		return
	}
	description := object("description", textOf(head, "description"))
	others := without(library.Reader{Source: im.disk, Report: &diag.Report{}}.Below(dir), []string{library.SkillFile})
	to, front := "skills/"+name+"/"+library.SkillFile, object("name", name).With(description).With(rest(head, "name", "description"))
	if textOf(head, commandMark) == "true" && len(others) == 0 && body != "" {
		to, front = "commands/"+name+".md", description.With(rest(head, "name", "description", commandMark))
	}
	if !im.give(file, "skill", name, to, markdown(front, body)) {
		return
	}
	im.noteName(file, head, name)
	if compiled != dir {
		im.notef(file, "the next compile moves it to %q, after its name", compiled)
	}
	im.noteLocalFiles(dir, others)
	for _, other := range others {
		im.sideFile(dir, other, name)
	}
}

func (im *importer) sideFile(dir, name, skill string) {
	file := path.Join(dir, name)
	part, err := copyOf(im.disk.Abs(file), im.disk.Abs(dir), im.tree.Root)
	if err != nil {
		im.notef(file, "not imported: %v", err)
		return
	}
	part.Path = path.Join(library.Folder, "skills", skill, name)
	im.copies = append(im.copies, part)
	im.adopt(file)
}

// noteLocalFiles reports what a skill may need and a library never holds.
func (im *importer) noteLocalFiles(dir string, files []string) {
	folders := []string{dir}
	for _, file := range files {
		for folder := path.Dir(file); folder != "."; folder = path.Dir(folder) {
			folders = append(folders, path.Join(dir, folder))
		}
	}
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(folders))) {
		for _, name := range im.disk.List(folder) {
			if slices.Contains([]string{".env", ".venv/", "node_modules/"}, name) {
				im.notef(path.Join(folder, name), "left as it is, not imported: the other CLIs' copies of the skill go without it")
			}
		}
	}
}

func (im *importer) commands() {
	each := func(dir, suffix string, read func(file, name string)) {
		for _, file := range im.below(dir, suffix) {
			read(file, strings.TrimSuffix(strings.TrimPrefix(file, dir+"/"), suffix))
		}
	}
	switch im.target {
	case claude:
		each(".claude/commands", ".md", im.markdownCommand)
	case gemini:
		each(folderOf(im.at.command), ".toml", im.tomlCommand)
	case copilot:
		each(".github/prompts", ".prompt.md", func(file, name string) {
			im.notef(file, "not imported: only VS Code reads prompt files; to share it, copy it to %s/commands/%s.md", library.Folder, name)
		})
	}
}

func (im *importer) markdownCommand(file, name string) {
	if head, body := im.markdown(file); head != nil && im.give(file, "skill", name, "commands/"+name+".md", markdown(rest(head, "name"), body)) {
		im.noteName(file, head, name)
	}
}

func (im *importer) tomlCommand(file, name string) {
	text, err := im.source.ReadFile(file)
	var command commandTOML
	if err == nil {
		err = toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&command)
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok { // the known keys are read all the same
		for _, fault := range unknown.Errors {
			im.notef(file, `its key %q is not imported: Gemini reads only "description" and "prompt"`, strings.Join(fault.Key(), "."))
		}
	} else if err != nil {
		im.notef(file, "not imported: %v", err)
		return
	}
	body := tomlShell().ReplaceAllString(strings.ReplaceAll(command.Prompt, "{{args}}", "$ARGUMENTS"), "!`$1`")
	im.give(file, "skill", name, "commands/"+name+".md", markdown(object("description", command.Description), library.Tidy(body)))
}
