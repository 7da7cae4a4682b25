package api

import (
	"cmp"
	"strconv"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	usualPage, largestPage = 100, 1000
	// largeItem is the size past which an item would crowd a page.
	largeItem = 1 << 20
)

var errPageToken = status.Error(codes.InvalidArgument, "the page token is not one that this list gave out")

func pageSize(requested int32) int {
	return int(min(cmp.Or(requested, usualPage), largestPage))
}

// token returns a page token that holds some positive numbers.
func token(numbers ...int64) string {
	texts := make([]string, len(numbers))
	for i, number := range numbers {
		texts[i] = strconv.FormatInt(number, 10)
	}
	return strings.Join(texts, "-")
}

// readToken reads what token wrote. An empty token leaves the numbers as they are.
func readToken(token string, numbers ...*int64) error {
	if token == "" {
		return nil
	}
	texts := strings.Split(token, "-")
	if len(texts) != len(numbers) {
		return errPageToken
	}
	for i, text := range texts {
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil || number <= 0 {
			return errPageToken
		}
		*numbers[i] = number
	}
	return nil
}
