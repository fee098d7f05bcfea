package worktree

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/conductor/conductor/internal/provider/modeltest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func repository(t *testing.T) (git, string) {
	t.Helper()
	modeltest.Need(t, "git")
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	g := newGit(t.Context(), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()})
	must(g.do(dir, "init", "--quiet"))
	must(g.do(dir, "commit", "--allow-empty", "--message", "start"))
	return g, dir
}

func TestOfTwoEqualBranchesTheOuterStays(t *testing.T) {
	for _, names := range [][2]string{{"a", "z"}, {"z", "a"}} {
		g, dir := repository(t)
		outer := must(Add(g.ctx, g.env, Order{Run: "r.1", Name: names[0], From: dir}))
		must(g.do(outer.Dir, "commit", "--allow-empty", "--message", "work"))
		if inner := must(Add(g.ctx, g.env, Order{Run: "r.1", Name: names[1], From: outer.Dir})); inner.Base != outer.Branch || inner.Root != dir {
			t.Errorf("the inner worktree is %+v", inner)
		}
		if kept := must(Remove(g.ctx, g.env, dir, "r.1")); !slices.Equal(kept, []string{outer.Branch}) {
			t.Errorf("%q stay, want %q", kept, outer.Branch)
		}
	}
}

func TestACheckoutThatWasCutOffIsMadeAgain(t *testing.T) {
	g, dir := repository(t)
	order := Order{Run: "r", Name: Main, From: dir}
	tree := must(Add(g.ctx, g.env, order))
	must(g.do(dir, "worktree", "lock", tree.Top))
	must(0, os.Remove(filepath.Join(dir, ".git", Folder, "r", Main+ready)))
	must(0, os.Remove(filepath.Join(tree.Top, ".git")))
	if again := must(Add(g.ctx, g.env, order)); must(g.do(again.Dir, "branch", "--show-current")) != tree.Branch {
		t.Error("the worktree is not on its branch")
	}
}

func TestAWorktreeThatLeftItsBranchStays(t *testing.T) {
	g, dir := repository(t)
	tree := must(Add(g.ctx, g.env, Order{Run: "r", Name: Main, From: dir}))
	must(g.do(tree.Dir, "checkout", "--detach"))
	must(g.do(tree.Dir, "commit", "--allow-empty", "--message", "on no branch"))
	if _, err := Remove(g.ctx, g.env, dir, "r"); err == nil || !exists(tree.Dir) {
		t.Errorf("removing gave %v", err)
	}
}

func TestAnInnerBranchDoesNotStandForTheOuter(t *testing.T) {
	g, dir := repository(t)
	outer := must(Add(g.ctx, g.env, Order{Run: "r", Name: Main, From: dir}))
	must(g.do(outer.Dir, "commit", "--allow-empty", "--message", "approved"))
	inner := must(Add(g.ctx, g.env, Order{Run: "r", Name: "item", From: outer.Dir}))
	must(g.do(inner.Dir, "commit", "--allow-empty", "--message", "rejected"))
	if kept := must(Remove(g.ctx, g.env, dir, "r")); !slices.Equal(kept, []string{inner.Branch, outer.Branch}) {
		t.Errorf("%q stay", kept)
	}
}

func TestNewFilesAreKeptWhateverTheUserDoesMeanwhile(t *testing.T) {
	for _, command := range [][]string{{"config", "status.showUntrackedFiles", "no"}, {"clean", "-fdx"}} {
		g, dir := repository(t)
		tree := must(Add(g.ctx, g.env, Order{Run: "r", Name: Main, From: dir}))
		must(0, os.WriteFile(filepath.Join(tree.Dir, "new.txt"), []byte("work"), 0o600))
		must(g.do(dir, command...))
		must(Remove(g.ctx, g.env, dir, "r"))
		if text, err := g.do(dir, "show", tree.Branch+":new.txt"); text != "work" || exists(filepath.Join(dir, Folder)) {
			t.Errorf("after git %s, the file holds %q: %v", command, text, err)
		}
	}
}

func TestARepositoryInsideAWorktreeIsNotDestroyed(t *testing.T) {
	g, dir := repository(t)
	tree := must(Add(g.ctx, g.env, Order{Run: "r", Name: Main, From: dir}))
	must(g.do(tree.Dir, "init", "--quiet", "lib"))
	must(g.do(filepath.Join(tree.Dir, "lib"), "commit", "--allow-empty", "--message", "only here"))
	if _, err := Remove(g.ctx, g.env, dir, "r"); err == nil || !exists(filepath.Join(tree.Dir, "lib")) {
		t.Errorf("removing gave %v", err)
	}
}

func TestAWorktreeDoesNotChangeItsBase(t *testing.T) {
	g, dir := repository(t)
	must(g.do(dir, "branch", "other"))
	must(Add(g.ctx, g.env, Order{Run: "r", Name: Main, From: dir}))
	if tree, err := Add(g.ctx, g.env, Order{Run: "r", Name: Main, From: dir, Base: "other"}); err == nil {
		t.Errorf("it is %+v", tree)
	}
}
