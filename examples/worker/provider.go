package main

import (
	"context"
	"strings"
)

type completion struct {
	text   string
	tokens int64
}

// mockProvider stands in for a model's API. It counts a word as a token, and
// says what a call cost only in its answer.
func mockProvider(_ context.Context, prompt string, maxAnswerTokens int64) (completion, error) {
	answerTokens := min(95, maxAnswerTokens)
	return completion{strings.Repeat("word ", int(answerTokens)), countTokens(prompt) + answerTokens}, nil
}

func countTokens(text string) int64 { return int64(len(strings.Fields(text))) }
