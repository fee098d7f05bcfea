package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// The limits of a webhook.
const (
	postTime    = time.Minute
	longestBody = 1 << 20
)

// Response is what the receiver of a webhook said.
type Response struct {
	Status int
	Body   string
}

func checkURL(address string) error {
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New(`the "url" must start with http:// or https://`)
	}
	return nil
}

// Post sends a body, as JSON unless the headers say otherwise. Any status but 2xx is an error, a
// redirect too. An error names only the host, because the rest of a webhook's address is its password.
func Post(ctx context.Context, address string, headers map[string]string, body []byte) (Response, error) {
	if err := checkURL(address); err != nil {
		return Response{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return Response{}, errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	for name, content := range headers {
		request.Header.Set(name, content)
	}
	client := http.Client{Timeout: postTime, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	answer, err := client.Do(request)
	if err != nil {
		return Response{}, fmt.Errorf("cannot post to %s: %w", request.URL.Host, errors.Unwrap(err))
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(answer.Body, longestBody)) // the status says whether it was taken
	response := Response{answer.StatusCode, strings.ToValidUTF8(string(text), "\uFFFD")}
	if answer.StatusCode/100 != 2 {
		return response, fmt.Errorf("%s answered %s: %.300q", request.URL.Host, answer.Status, response.Body)
	}
	return response, nil
}
