package compile

import (
	"fmt"
	"strings"

	"github.com/conductor/conductor/internal/compile/owned"
	"github.com/conductor/conductor/internal/diag"
)

const agentsFile = "AGENTS.md"

// instructions gives every CLI's main file the same block. Copilot reads all three, and sends the
// text once if they are the same.
func (c *compiler) instructions() {
	var always []string
	for _, layer := range c.lib.Instructions {
		switch {
		case layer.Body == "":
		case len(layer.Paths) == 0 && c.at.instructions != "":
			always = append(always, layer.Body)
		case c.at.layer == "":
			c.notef(layer.Pos, `it has no instructions for some "paths" only, so it always reads these, with the paths named`)
			always = append(always, "For files that match "+diag.Or(layer.Paths)+":\n\n"+layer.Body)
		case c.target.name == "copilot":
			c.file(fmt.Sprintf(c.at.layer, layer.Name), markdown(object("applyTo", strings.Join(layer.Paths, ",")), layer.Body))
		default:
			c.file(fmt.Sprintf(c.at.layer, layer.Name), markdown(object("paths", layer.Paths), layer.Body))
		}
	}
	if always != nil {
		c.add(owned.Part{Path: c.at.instructions, Kind: owned.Block, Content: strings.Join(always, "\n\n") + "\n"})
	}
	if c.target.reexport != nil && c.needsAgentsFile() {
		c.target.reexport(c)
	}
}

var agentsImport = lazyRegexp(`(^|\s)@(\./)?AGENTS\.md\b`)

// needsAgentsFile reports whether the project has an AGENTS.md that the target would not read.
func (c *compiler) needsAgentsFile() bool {
	text := c.existing(c.at.instructions)
	for _, layer := range c.lib.Instructions {
		text += "\n" + layer.Body
	}
	return !c.User && c.existing(agentsFile) != "" && !agentsImport().MatchString(text) && !sameFile(c.tree.Root, agentsFile, c.at.instructions)
}
