# The team's git work. The steps run it in the shell that comes with git, so Windows needs no other.
#
# A resume repeats an action that was cut off, so each must be safe to start again from any point.
# It works on the worktree DIR, whose branch BRANCH was made from BASE. A commit's message comes on
# stdin. This file is read as a template: write $NAME without braces.
set -eu
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_PREFIX GIT_CONFIG_PARAMETERS

fail() { echo "$1" >&2; exit 1; }

# Hooks and signing could wait for a person, and a fresh machine has no identity.
git() {
  command git -c core.hooksPath=/dev/null -c commit.gpgSign=false -c gc.auto=0 -c maintenance.auto=false \
    -c rerere.enabled=false -c user.name="$name" -c user.email="$email" "$@"
}

# Goes to the top of a worktree of this run. Nobody else works in it now, so any lock is stale.
enter() {
  case $2 in "conductor/$run"/*) ;; *) fail "$2 is not a branch of this run; the team needs its isolation" ;; esac
  mkdir -p "$1" && cd "$1"
  test "$(git symbolic-ref --quiet HEAD)" = "refs/heads/$2" || fail "$1 is no longer on the branch $2; switch it back"
  cd "$(git rev-parse --show-toplevel)"
  rm -f "$(git rev-parse --git-dir)"/*.lock "$(git rev-parse --git-path "refs/heads/$2.lock")"
}

# Drops all that is not committed, a half-done merge included. Ignored files stay.
discard() {
  git reset --quiet --hard
  git clean --quiet --force -d
  mkdir -p "$DIR"
}

merging() { git rev-parse --quiet --verify MERGE_HEAD >/dev/null; }

run=$(basename "$(dirname "$BRANCH")")
name=$(command git config user.name || echo conductor)
email=$(command git config user.email || echo conductor@localhost)
enter "$DIR" "$BRANCH"

case $1 in
restore) # Conflicts stay, for the developer to resolve.
  merging || discard
  ;;

save)
  git add --all
  if merging || ! git diff --cached --quiet; then
    git commit --quiet --allow-empty --file -
  fi
  if test -n "$(git ls-files -- '*_test.*' '*.test.*' '*.spec.*' '*_spec.*' '*Test.*' '*Tests.*' \
    ':(glob)**/test_*' ':(glob)**/test/**' ':(glob)**/tests/**' ':(glob)**/__tests__/**' ':(glob,exclude)**/.conductor/**')" ||
    git grep --quiet --fixed-strings '#[test]' -- '*.rs'; then
    echo '{"has_tests": true}'
  else
    echo '{"has_tests": false}'
  fi
  ;;

merge) # Brings in the branch FROM. Exits with 3 if there are conflicts, new or left over.
  discard
  if git merge --quiet --ff --no-edit --no-verify-signatures "$FROM" >&2; then
    # Only lines that this branch adds count: a project may have such markers in its own test data.
    conflicts=$(git diff --name-only --diff-filter=d -G'^(<<<<<<< HEAD|>>>>>>> conductor/)' "$FROM" HEAD --)
  else
    conflicts=$(git diff --name-only --diff-filter=U)
    test -n "$conflicts" || exit 1
  fi
  if test -n "$conflicts"; then
    printf 'Merging %s left conflicts in these files. Edit them to keep what both sides meant:\n%s\n' "$FROM" "$conflicts"
    exit 3
  fi
  ;;

test) # Runs COMMAND in FOLDER, and prints the end of what it said.
  git clean --quiet --force -d -x # what git ignores is not merged, so the tests must pass without it
  discard
  log=$(git rev-parse --absolute-git-dir)/tests.log
  code=0
  (
    set -- "$DIR/$FOLDER" "$COMMAND"
    unset DIR BRANCH BASE FOLDER COMMAND # a Makefile would take them for its own
    cd "$1" && exec sh -c "$2"
  ) >"$log" 2>&1 || code=$?
  printf '%s, in ./%s, exited with %s:\n' "$COMMAND" "$FOLDER" "$code"
  tail -c 12000 "$log"
  exit "$code"
  ;;

land) # Moves BASE, which is checked out in PARENT, to a merge commit of exactly this tree.
  discard
  commit=$BASE
  if ! git merge-base --is-ancestor HEAD "$BASE"; then
    git merge-base --is-ancestor "$BASE" HEAD || fail "$BASE has moved since the tests ran"
    commit=$(git commit-tree -p "$BASE" -p HEAD 'HEAD^{tree}')
  fi
  enter "$PARENT" "$BASE"
  git reset --quiet --hard "$commit" --
  ;;

finish)
  discard
  printf '{"commits": %s}\n' "$(git rev-list --count "$BASE..HEAD" --)"
  ;;

*) fail "unknown action $1" ;;
esac
