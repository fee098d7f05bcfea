package console

import (
	"strconv"
	"strings"

	"github.com/conductor/conductor/internal/service"
)

func (c *Console) inboxRoutes() {
	c.handle("GET /inbox", (*visit).inbox)
	c.handle("POST /runs/{run}/answer", (*visit).answer)
}

// question is an open question with what its form needs.
type question struct {
	service.Await
	CSRF                  string
	LinksRun, LinksPeople bool
}

func (v *visit) questions(awaits []service.Await, linked bool) []question {
	questions := make([]question, len(awaits))
	for i, await := range awaits {
		questions[i] = question{await, v.csrf(), linked && (v.user.Admin || await.StartedBy == v.user.Name), v.user.Admin}
	}
	return questions
}

func (v *visit) cursor() int64 {
	cursor, _ := strconv.ParseInt(v.form("cursor"), 10, 64) // the first page, unless it is a number
	return cursor
}

func (v *visit) inbox() error {
	filter := service.InboxFilter{All: v.form("all") != "", Cursor: v.cursor(), Limit: 20}
	return v.live("inbox", listPace, func() (any, bool, error) {
		inbox, err := v.service.Pending(v.user, filter)
		return struct {
			service.InboxFilter
			Questions []question
			Next      int64
		}{filter, v.questions(inbox.Awaits, true), inbox.Next}, false, err
	})
}

func (v *visit) answer() error {
	if !strings.HasPrefix(v.form("await"), v.r.PathValue("run")+".") {
		return errNotFound
	}
	decided, err := v.service.Respond(v.user, v.form("await"), v.form("choice"), v.form("text"))
	if err != nil {
		return err
	} else if decided {
		return v.done(v.here(), "inbox.answered")
	}
	return v.done(v.here(), "inbox.voted")
}
