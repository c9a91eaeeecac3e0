package pgresidue

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"google.golang.org/protobuf/proto"
)

// Server names one side, by at most one of its fields.
type Server struct {
	// Postgres is a version, an absolute path on the service's host, or GIT_URL#REF.
	Postgres string
	// Install is an absolute prefix on the service's host.
	Install string
	// DSN is libpq's parameters. The certificate files that it names are read here.
	DSN map[string]string
}

// Servers says what a run tests, in the words of the command line's flags. Its zero value is
// PostgreSQL 18 with the bloom gate.
type Servers struct {
	Target, Baseline Server
	// NamedTarget, perhaps with Ref, takes the place of all but Known, Expect, Labels and Exclusive.
	NamedTarget, Ref string
	// Base is a ref whose merge base with the target's git source is the baseline.
	Base string
	// These are files here, sent with the request. Patches takes folders too.
	Patches, SetupSQL, Known, Expect []string

	NoPatch, Gate, Sanitize, Disposable bool
	SeededFault, TableAM                string
	// Settings are the target's alone.
	Settings, SharedSettings                          map[string]string
	ConfigureArgs, InitdbArgs, Extensions, SessionSQL []string

	Labels    map[string]string
	Exclusive bool
}

// Request returns a run to submit. The job is any message of RunSpec's "job", such as a
// *pb.Verification, *pb.Benchmark or *pb.Mutation.
func (s Servers) Request(job proto.Message) (*pb.Run, error) {
	spec := &pb.RunSpec{}
	jobs := spec.ProtoReflect().Descriptor().Oneofs().ByName("job").Fields()
	for i := range jobs.Len() {
		if field := jobs.Get(i); job != nil && field.Message() == job.ProtoReflect().Descriptor() {
			proto.Merge(spec.ProtoReflect().Mutable(field).Message().Interface(), job)
		}
	}
	if spec.Job == nil {
		return nil, fmt.Errorf("%T is no kind of run", job)
	}
	subject := &pb.Subject{
		BaseRef: s.Base, NoPatch: s.NoPatch, Gate: s.Gate, Sanitize: s.Sanitize, Disposable: s.Disposable,
		TableAm: s.TableAM, TargetSettings: settings(s.Settings), SharedSettings: settings(s.SharedSettings),
		ConfigureArgs: s.ConfigureArgs, InitdbArgs: s.InitdbArgs, Extensions: s.Extensions, SessionSql: s.SessionSQL,
	}
	if subject.SeededFaults = s.SeededFault != ""; subject.SeededFaults {
		subject.TargetSettings = append(subject.TargetSettings, &pb.Setting{Name: "seeded_fault", Value: s.SeededFault})
	}
	var errs [6]error
	var patches []*pb.File
	subject.Target, errs[0] = s.Target.spec()
	subject.Baseline, errs[1] = s.Baseline.spec()
	subject.SetupSql, errs[2] = Files(s.SetupSQL...)
	spec.KnownFiles, errs[3] = Files(s.Known...)
	patches, errs[4] = Files(s.Patches...)
	spec.ExpectFiles, errs[5] = Files(s.Expect...)
	for _, patch := range patches {
		subject.Patches = append(subject.Patches, &pb.Patch{Location: &pb.Patch_File{File: patch}})
	}
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	spec.Subject = subject
	return &pb.Run{Spec: spec, NamedTarget: s.NamedTarget, Ref: s.Ref, Labels: s.Labels, Exclusive: s.Exclusive}, nil
}

// Files reads files to send, such as the scripts of a pb.Workload. A folder becomes a zip file.
func Files(paths ...string) ([]*pb.File, error) {
	var files []*pb.File
	for _, path := range paths {
		name, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		read := os.ReadFile
		if info, err := os.Stat(name); err == nil && info.IsDir() {
			read = zipped
		}
		content, err := read(name)
		if err != nil {
			return nil, err
		}
		files = append(files, &pb.File{Name: name, Content: content})
	}
	return files, nil
}

// SQLFiles reads the scripts for pb.Verification's Sql: each file, and the *.sql files of each
// folder in the order of their names.
func SQLFiles(paths ...string) ([]*pb.File, error) {
	var chosen []string
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			chosen = append(chosen, path)
			continue
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return nil, err
		}
		before := len(chosen)
		for _, entry := range entries {
			if name := entry.Name(); !entry.IsDir() && filepath.Ext(name) == ".sql" && name[0] != '.' {
				chosen = append(chosen, filepath.Join(path, name))
			}
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("%s holds no .sql file", path)
		}
	}
	return Files(chosen...)
}

// zipped leaves out subfolders, as the command line does for a folder of patches.
func zipped(folder string) ([]byte, error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, entry := range slices.DeleteFunc(entries, os.DirEntry.IsDir) {
		content, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err != nil {
			return nil, err
		}
		member, err := archive.Create(entry.Name())
		if err != nil {
			return nil, err
		}
		if _, err := member.Write(content); err != nil {
			return nil, err
		}
	}
	err = archive.Close()
	return packed.Bytes(), err
}

func settings(values map[string]string) (list []*pb.Setting) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list = append(list, &pb.Setting{Name: name, Value: values[name]})
	}
	return list
}

func (s Server) spec() (*pb.ServerSpec, error) {
	switch {
	case s.Postgres != "" && s.Install != "", s.Postgres+s.Install != "" && s.DSN != nil:
		return nil, errors.New("give only one of Postgres, Install and DSN for a side")
	case s.Postgres != "":
		return &pb.ServerSpec{Kind: &pb.ServerSpec_Source{Source: s.Postgres}}, nil
	case s.Install != "":
		return &pb.ServerSpec{Kind: &pb.ServerSpec_Install{Install: s.Install}}, nil
	case s.DSN == nil:
		return nil, nil
	}
	dsn := &pb.Connection{Parameters: map[string]string{}, Secrets: map[string]string{}}
	for keyword, value := range s.DSN {
		switch {
		case slices.Contains([]string{"sslrootcert", "sslcrl", "sslcert", "sslkey"}, keyword) && value != "system":
			content, err := os.ReadFile(value)
			if err != nil {
				return nil, err
			}
			dsn.Secrets[keyword] = string(content)
		case strings.Contains(keyword, "password"):
			dsn.Secrets[keyword] = value
		default:
			dsn.Parameters[keyword] = value
		}
	}
	return &pb.ServerSpec{Kind: &pb.ServerSpec_Dsn{Dsn: dsn}}, nil
}
