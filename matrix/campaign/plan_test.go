package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"testing"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func planOf(entries ...string) []byte {
	return fmt.Appendf(nil, `{"entries": [%s]}`, strings.Join(entries, ","))
}

func TestThePlanInTheDocs(t *testing.T) {
	_, text, _ := strings.Cut(string(must(os.ReadFile("../../docs/nightly.md"))), "## The plan\n\n```json")
	text, _, _ = strings.Cut(text, "```")
	entries := must(parsePlan([]byte("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))))
	search, benchmark := must(Part{Entry: entries[0]}.request()), must(Part{Entry: entries[2]}.request())
	if entries[0].Shards != 100 || search.Spec.GetVerification().Seed == nil || search.Exclusive {
		t.Errorf("%d shards of %v", entries[0].Shards, search)
	}
	if entries[2].Shards != 1 || !benchmark.Exclusive {
		t.Errorf("%d shards of %v", entries[2].Shards, benchmark)
	}
}

func TestWrongPlans(t *testing.T) {
	var large []string
	for i := range 40 {
		large = append(large, fmt.Sprintf(`{"name": "%d", "spec": {"subject": {"tableAm": "%030000d"}}}`, i, 0))
	}
	for want, plan := range map[string][]byte{
		"must be JSON":        nil,
		"line 2: invalid":     planOf("{},\n{,}"),
		"more after":          append(planOf(`{"name": "a"}`), "{}"...),
		"has 0 entries":       planOf(),
		"would send Temporal": planOf(large...),
		`field "shard"`:       planOf(`{"name": "a", "shard": 2}`),
		`field "scenario"`:    planOf(`{"name": "a", "spec": {"verification": {"scenario": 2}}}`),
		"name must be":        planOf(`{}`),
		"used twice":          planOf(`{"name": "a"}`, `{"name": "a"}`),
		"1 to 10000":          planOf(`{"name": "a", "shards": 10001}`),
		"shards must be":      planOf(`{"name": "a", "shards": 0}`),
		"only a verification": planOf(`{"name": "a", "shards": 2, "spec": {"benchmark": {}}}`),
		"than scenarios":      planOf(`{"name": "a", "shards": 3, "spec": {"verification": {"scenarios": 2}}}`),
		"leave out":           planOf(`{"name": "a", "spec": {"verification": {"shard": {"index": 1}}}}`),
		"letters, digits":     planOf(`{"name": "a", "labels": {"a b": ""}}`),
		"campaign's own":      planOf(`{"name": "a", "labels": {"campaign": ""}}`),
	} {
		if _, err := parsePlan(plan); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFilesAndSecretsStayOutOfTheHistory(t *testing.T) {
	for subject, isPrivate := range map[string]bool{
		`"patches": [{"file": {"content": "hush"}}]`:                     true,
		`"setupSql": [{"content": "hush"}]`:                              true,
		`"baseline": {"dsn": {"secrets": {"password": "hush"}}}`:         true,
		`"target": {"dsn": {"parameters": {"password": "hush"}}}`:        true,
		`"target": {"source": "https://hush@example.org/pg.git#main"}`:   true,
		`"extensions": ["ssh://git:hush@example.org/x.git#main"]`:        true,
		`"sessionSql": ["` + strings.Repeat("x", maxRequestBytes) + `"]`: true,
		`"target": {"source": "ssh://git@example.org/pg.git#main"}`:      false,
		`"target": {"source": "https://example.org/pg.git#me@work"}`:     false,
		`"patches": [{"path": "/srv/gate.patch"}]`:                       false,
	} {
		plan := func(shards int) ([]Entry, error) {
			return parsePlan(planOf(fmt.Sprintf(`{"name": "a", "shards": %d, "spec": {"subject": {%s}}}`, shards, subject)))
		}
		if sent := string(must(json.Marshal(must(plan(1))))); isPrivate != (sent == `[{"Name":"a","Shards":1}]`) {
			t.Errorf("%.80s: Temporal would get %.80s", subject, sent)
		}
		if _, err := plan(2); isPrivate != (err != nil) || strings.Contains(fmt.Sprint(err), "hush") {
			t.Errorf("%.80s in shards: %v", subject, err)
		}
	}
}
