package compile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/conductor/conductor/internal/compile/owned"
	"github.com/conductor/conductor/internal/diag"
	"github.com/conductor/conductor/internal/document"
	"github.com/conductor/conductor/internal/library"
)

func (c *compiler) skill(s *library.Skill) {
	main := fmt.Sprintf(c.at.skill, s.Name)
	head := object("name", s.Name, "description", s.Description).With(c.accept(s.Keys, c.target.skillKeys, "skills"))
	c.file(main, markdown(head, s.Body))
	for _, name := range s.Files {
		part, err := copyOf(c.Disk.Abs(filepath.Join(s.Dir, name)), c.Disk.Abs(s.Dir), c.Disk.Abs(filepath.Join(c.lib.Dir, "..")))
		if err != nil {
			c.report.Errorf(diag.Pos{File: filepath.Join(s.Dir, name)}, "file", "cannot copy the file: %v", err).Hintf("mend it, or move it out of the skill")
			continue
		}
		part.Path = path.Join(path.Dir(main), name)
		c.add(part)
	}
}

// copyOf reads a side file byte for byte. Its copy will be committed, so a link must not lead out
// of the folders given.
func copyOf(file string, within ...string) (owned.Part, error) {
	info, err := os.Stat(file)
	switch {
	case err != nil:
		return owned.Part{}, err
	case !library.Disk("").Inside(file, within...):
		return owned.Part{}, errors.New("it is a link that leads out of the project")
	case !info.Mode().IsRegular() || info.Size() > document.MaxBytes:
		return owned.Part{}, fmt.Errorf("it is not a regular file of at most %d MiB", document.MaxBytes>>20)
	}
	data, err := os.ReadFile(file)
	return owned.Part{Kind: owned.File, Content: string(data), Executable: info.Mode()&0o100 != 0}, err
}

// commandMark says what is true of any skill by default, and so lets import tell a command apart.
const commandMark = "user-invocable"

func (c *compiler) commandAsSkill(command *library.Command) {
	if strings.Contains(command.Body, "!{") || strings.Contains(command.Body, "@{") {
		c.notef(command.Pos, "only Gemini fills in !{...} and @{...}, so they stay as text")
	}
	if c.target.name == "copilot" && markdownShell().MatchString(command.Body) {
		c.notef(command.Pos, "it does not run the !`...` of a command, so that stays as text")
	}
	firstLine, _, _ := strings.Cut(strings.TrimLeft(command.Body, "# \t\n"), "\n")
	name := library.SkillName(command.Name)
	c.skill(&library.Skill{
		Name: name, Description: cmp.Or(command.Description, strings.TrimSpace(fmt.Sprintf("%.200s", firstLine)), name), Body: command.Body,
		Keys: append([]document.Entry{entry(commandMark, command.Pos, true)}, command.Keys...),
	})
}
