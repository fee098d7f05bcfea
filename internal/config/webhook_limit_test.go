package config_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/conductor/conductor/internal/config"
)

type silentReceiver struct{}

func (silentReceiver) RoundTrip(request *http.Request) (*http.Response, error) {
	<-request.Context().Done()
	return nil, request.Context().Err()
}

func TestAWebhookHasAMinute(t *testing.T) {
	usual := http.DefaultTransport
	http.DefaultTransport = silentReceiver{}
	defer func() { http.DefaultTransport = usual }()
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		if _, err := config.Post(t.Context(), "http://hook.invalid/", nil, nil); err == nil || time.Since(start) != time.Minute {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}
