package engine

import (
	"fmt"
	"strings"
	"testing"
)

func TestQuorum(t *testing.T) {
	for _, c := range []struct{ quorum, votes, holders, want string }{
		{"", "", "a b", "open"},
		{"any", "b:no", "a b", "no by b"},
		{"all", "a:yes", "a b", "open"},
		{"all", "a:yes b:yes", "a b", "yes by a, b"},
		{"all", "a:yes b:no c:yes", "a b c", "split by a, b, c"},
		{"all", "a:no b:yes", "b", "yes by b"},
		{"all", "a:yes", "", "open"},
	} {
		var responses []Response
		for _, vote := range strings.Fields(c.votes) {
			by, choice, _ := strings.Cut(vote, ":")
			responses = append(responses, Response{By: by, Choice: choice})
		}
		got := "open"
		if answer, decided := (Question{Quorum: c.quorum, OnSplit: "split"}).Decide(responses, strings.Fields(c.holders)); decided {
			got = fmt.Sprint(answer.Choice, " by ", answer.By())
		}
		if got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}
