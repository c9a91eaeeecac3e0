package pgresidue_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	pgresidue "github.com/pgresidue/pgresidue/clients/go"
	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"github.com/pgresidue/pgresidue/clients/go/servicetest"
)

func TestRequestsNameBothSidesAndSendTheirFiles(t *testing.T) {
	_, client := servicetest.New(t)
	folder := t.TempDir()
	script := filepath.Join(folder, "side.patch")
	check(os.WriteFile(script, []byte("SELECT current_setting('my.side');\n"), 0o600))

	stock := pgresidue.Server{Install: install}
	servers := pgresidue.Servers{
		Target: stock, Baseline: stock,
		SharedSettings: map[string]string{"my.side": "baseline"}, Settings: map[string]string{"my.side": "target"},
	}
	run := must(client.Run(t.Context(), must(servers.Request(&pb.ScriptReplay{Workload: &pb.Workload{Scripts: must(pgresidue.Files(script))}}))))
	if run.Verdict != pb.Verdict_VERDICT_FAIL || !strings.Contains(run.Findings[0].Seen, "target") {
		t.Errorf("the sides were not told apart: %v", run)
	}

	run = must(client.Run(t.Context(), must(pgresidue.Servers{Patches: []string{folder}}.Request(&pb.Verification{}))))
	if !strings.Contains(run.Reason, "side.patch: it holds no") {
		t.Errorf("the folder's file was not read: %v", run.Reason)
	}
	if _, err := servers.Request(&pb.Finding{}); err == nil {
		t.Error("a finding was taken for a job")
	}
}

func TestSQLFilesTakesAFoldersScriptsInOrder(t *testing.T) {
	folder := t.TempDir()
	if _, err := pgresidue.SQLFiles(folder); err == nil || !strings.Contains(err.Error(), "holds no .sql file") {
		t.Errorf("an empty folder gave %v", err)
	}
	for _, name := range []string{"b.sql", "a.sql", "notes.txt"} {
		check(os.WriteFile(filepath.Join(folder, name), []byte(name), 0o600))
	}
	files := must(pgresidue.SQLFiles(folder))
	if len(files) != 2 || string(files[0].Content) != "a.sql" || string(files[1].Content) != "b.sql" {
		t.Errorf("got %v", files)
	}
}
