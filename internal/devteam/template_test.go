package devteam_test

import (
	"encoding/json"
	"strings"
	"testing"
)

// result is what a run of the team prints.
type result struct {
	Status, Branch, Next string
	Groups               map[string]struct{ Path []string }
}

func (p project) result(stdout string) (r result) {
	p.Helper()
	p.must(json.Unmarshal([]byte(stdout), &r))
	return r
}

func TestTheTemplateCoversItsRoutes(t *testing.T) {
	p := newProject(t, map[string]string{"README.md": "Mine\n"})
	p.run(0, "conductor", "init", ".", "--template", "dev-team")
	p.expect("what init added", p.git("status", "--porcelain"), "?? .conductor/\n?? replies.yaml\n?? workflow.schema.json\n?? workflow.yaml")
	p.run(0, "conductor", "validate", "--strict")
	p.run(0, "conductor", "test", "--min-coverage", "100")
}

// realGit has no replies for the scripts.
const realGit = `
tech_stack_scout: [{status: DONE, summary: [], components: [], conventions: []}]
brief: [{status: BRIEFED, success_criteria: [It is noted], out_of_scope: []}]
project_manager:
  - status: PLANNING_COMPLETE
    summary: []
    mode: research
    groups:
      - &study {id: STUDY, title: Study, kind: research, task: Look., paths: [], depends_on: [], complexity: 1, security: false}
      - {<<: *study, id: NOTE, kind: code, title: "--amend $(touch owned) 'x'", depends_on: [STUDY]}
  - {status: IN_PROGRESS, summary: []}
  - {status: BAZINGA, summary: []}
developer: [&ready {status: READY_FOR_REVIEW, summary: [Done], files_changed: [], context_for_next: {}}]
requirements_engineer: [{<<: *ready, report: Nothing new}]
tech_lead: [&approved {<<: *ready, status: APPROVED}]
groups[NOTE]/tech_lead: [{<<: *ready, status: BLOCKED}, *approved]
accept: [{status: ACCEPT, summary: [], criteria: []}]
`

func TestAGroupKeepsItsWorkWhenItIsPlannedAgain(t *testing.T) {
	top := newProject(t, map[string]string{"README.md": "Mine\n"})
	top.run(0, "conductor", "init", "team", "--template", "dev-team")
	p := top.in("team") // which is in no commit
	p.write("replies.yaml", realGit)
	// A scripted agent changes no file, so the step before its turn does.
	const group = ".conductor/workflows/dev-team/group.yaml"
	p.write(group, strings.Replace(p.read(group), "args: [-c, alias.sh=!sh, sh, -c, *git_sh, git.sh, restore]\n",
		`args: [-c, alias.sh=!sh, sh, -c, 'test "$1" = STUDY || echo turn >> team/notes', sh, "{{ workflow.input.task.id }}"]`+"\n", 1))

	got := p.result(p.run(0, "conductor", "run", ".", "--replies", "replies.yaml", "-i", "request=Note it", "-i", "test_command=test -f notes"))
	p.expect("the notes", top.git("show", got.Branch+":team/notes"), "turn\nturn")
	p.expect("the files", top.git("ls-tree", "-r", "--name-only", got.Branch), "README.md\nteam/notes")
	p.expect("the history", top.git("log", "--first-parent", "--format=%s", "main.."+got.Branch), "--amend $(touch owned) 'x'")
	p.expect("the branches", p.branches(), got.Branch+"\nmain")
	p.expect("the user's checkout", top.git("status", "--porcelain"), "?? team/")
}
