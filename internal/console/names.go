package console

import (
	"cmp"

	"github.com/conductor/conductor/internal/service"
)

// names has what people call the workflows and roles that runs know by slug and key.
type names struct {
	workflows map[string]service.Workflow
	roles     map[string]string
}

// names reads as an administrator, since only they may list roles and disabled workflows. A page
// shows a name only in the place of a slug or a key that the service gave to its reader.
func (v *visit) names() names {
	n, reader := names{map[string]service.Workflow{}, map[string]string{}}, v.user
	reader.Admin = true
	workflows, _ := v.service.Workflows(reader) // failing these, the slugs and keys will do
	roles, _ := v.service.Roles(reader)
	for _, w := range workflows {
		n.workflows[w.Slug] = w
	}
	for _, role := range roles {
		n.roles[role.Key] = role.Label
	}
	return n
}

func (n names) workflow(slug string) string { return cmp.Or(n.workflows[slug].Name, slug) }
func (n names) role(key string) string      { return cmp.Or(n.roles[key], key) }

// namedRun is a run with the name of its workflow.
type namedRun struct {
	service.Run
	Title string
}

func (n names) run(run service.Run) namedRun {
	if run.Version == 0 { // from the command line, where a file's name may happen to be a slug
		return namedRun{run, run.Workflow}
	}
	return namedRun{run, n.workflow(run.Workflow)}
}
