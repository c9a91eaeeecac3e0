package main

// Reading a plan, and deciding what of it may pass through Temporal.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"

	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
)

// With fanOut, these keep a payload under Temporal's 2 MB, and a workflow task under its 4 MB.
const (
	maxEntries      = 500
	maxShards       = 10_000
	maxRequestBytes = 32 << 10
	maxPlanBytes    = 1 << 20
)

// The service allows 32 labels, and a campaign adds two.
const (
	maxLabels     = 30
	maxLabelBytes = 255
)

var (
	labelKey = regexp.MustCompile(`^[A-Za-z0-9_./-]{1,63}$`)
	// In a URL other than ssh's, even a user name alone may be a token.
	urlWithUser     = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+.-]*://[^/\s]*@`)
	sshWithoutColon = regexp.MustCompile(`^ssh://[^:]*$`)
)

type planFile struct {
	Entries []planEntry `json:"entries"`
}

type planEntry struct {
	Name        string            `json:"name"`
	Spec        json.RawMessage   `json:"spec"`
	NamedTarget string            `json:"namedTarget"`
	Shards      *int              `json:"shards"`
	Labels      map[string]string `json:"labels"`
}

// An Entry is one run of a campaign, as Temporal's history has it.
type Entry struct {
	Name    string
	Shards  int
	Labels  map[string]string `json:",omitempty"`
	Request []byte            `json:",omitempty"` // A pb.Run, without labels or a shard.
	AtStore string            `json:",omitempty"` // In place of Request: a run of the store service.

	// A request that must stay out of the history. Unexported, so it is never serialized.
	private *pb.Run
}

func parsePlan(text []byte) ([]Entry, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	var plan planFile
	if err := decoder.Decode(&plan); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
		}
		return nil, fmt.Errorf(`it must be JSON like {"entries": [...]}: %w`, err)
	}
	if _, err := decoder.Token(); err != io.EOF {
		return nil, errors.New("there is more after the plan's end")
	}
	if len(plan.Entries) == 0 || len(plan.Entries) > maxEntries {
		return nil, fmt.Errorf("it has %d entries, and must have 1 to %d", len(plan.Entries), maxEntries)
	}
	var entries []Entry
	for i, given := range plan.Entries {
		entry, err := given.parse()
		if err == nil && slices.ContainsFunc(entries, func(e Entry) bool { return e.Name == entry.Name }) {
			err = errors.New("its name is used twice")
		}
		if err != nil {
			return nil, fmt.Errorf("entry %d (%.60q): %w", i+1, given.Name, err)
		}
		entries = append(entries, entry)
	}
	payload, err := json.Marshal(entries)
	if len(payload) > maxPlanBytes {
		return nil, fmt.Errorf("it would send Temporal %d bytes, and the limit is %d", len(payload), maxPlanBytes)
	}
	return entries, err
}

func (given planEntry) parse() (Entry, error) {
	entry := Entry{Name: given.Name, Shards: 1, Labels: given.Labels}
	if given.Shards != nil {
		entry.Shards = *given.Shards
	}
	if entry.Shards < 1 || entry.Shards > maxShards {
		return entry, fmt.Errorf("shards must be 1 to %d", maxShards)
	}
	if entry.Name == "" || len(entry.Name) > maxLabelBytes {
		return entry, fmt.Errorf("its name must be 1 to %d bytes", maxLabelBytes)
	}
	if err := checkLabels(entry.Labels); err != nil {
		return entry, err
	}
	request, err := given.request(entry.Shards)
	if err != nil {
		return entry, err
	}
	switch obstacle := whyPrivate(request); {
	case obstacle == "":
		entry.Request, err = proto.Marshal(request)
	case entry.Shards == 1:
		entry.private = request
	default:
		err = fmt.Errorf("its spec %s, which must stay out of Temporal's history; to split it, "+
			"refer to what each machine has, such as a named target or a patch's path", obstacle)
	}
	return entry, err
}

func (given planEntry) request(shards int) (*pb.Run, error) {
	spec := &pb.RunSpec{}
	if len(given.Spec) != 0 {
		if err := protojson.Unmarshal(given.Spec, spec); err != nil {
			return nil, fmt.Errorf("spec: %w", err)
		}
	}
	if spec.Job == nil {
		spec.Job = &pb.RunSpec_Verification{Verification: &pb.Verification{}}
	}
	search := spec.GetVerification()
	switch {
	case search == nil && shards > 1:
		return nil, errors.New("only a verification can be split into shards")
	case search.GetShard() != nil:
		return nil, errors.New("leave out spec.verification.shard, and set shards")
	case search.GetScenarios() > 0 && search.GetScenarios() < int64(shards):
		return nil, errors.New("it has more shards than scenarios")
	case search != nil && search.Seed == nil:
		search.Seed = new(uint64(rand.Uint32()))
	}
	return &pb.Run{Spec: spec, NamedTarget: given.NamedTarget, Exclusive: spec.GetBenchmark() != nil}, nil
}

// checkLabels refuses now what the store would refuse after the shards have run.
func checkLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return fmt.Errorf("it has more than %d labels", maxLabels)
	}
	for key, value := range labels {
		switch {
		case !labelKey.MatchString(key):
			return fmt.Errorf("the label %.70q must be 1 to 63 letters, digits and _-./", key)
		case len(value) > maxLabelBytes:
			return fmt.Errorf("the label %q has a value of over %d bytes", key, maxLabelBytes)
		case slices.Contains([]string{campaignLabel, entryLabel, partLabel, queueLabel}, key):
			return fmt.Errorf("the label %q is the campaign's own", key)
		}
	}
	return nil
}

// whyPrivate says what keeps a request out of Temporal's history, or "". It goes by the types of
// values, so it also covers fields that are added later.
func whyPrivate(request *pb.Run) (obstacle string) {
	if proto.Size(request) > maxRequestBytes {
		obstacle = fmt.Sprintf("is over %d bytes", maxRequestBytes)
	}
	_ = protorange.Range(request.ProtoReflect(), func(path protopath.Values) error {
		value := path.Index(-1).Value.Interface()
		if message, ok := value.(interface{ Interface() proto.Message }); ok {
			value = message.Interface()
		}
		switch value := value.(type) {
		case *pb.File, *pb.Finding:
			obstacle = "holds a file"
		case *pb.Connection:
			// Even the parameters may hold a password, by a mistake that only the service would catch.
			obstacle = "holds a DSN"
		case string:
			for _, url := range urlWithUser.FindAllString(value, -1) {
				if !sshWithoutColon.MatchString(url) {
					obstacle = "holds a URL with credentials"
				}
			}
		}
		return nil
	})
	return obstacle
}
