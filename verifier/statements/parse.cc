// Reads the .templates files.

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "verifier/statements/catalog.h"

namespace pgresidue {
namespace {

// A line that is not indented, and those below it.
struct Section {
  TemplateLine head;
  TemplateLines lines;
};

absl::Status Mistake(const TemplateLine& line, std::string_view what) {
  return absl::InvalidArgumentError(absl::StrCat(line.where, ": ", what));
}

// A line that is indented by four or more goes on with the one before it.
absl::StatusOr<std::vector<Section>> ReadSections(std::string_view file, std::string_view text) {
  std::vector<Section> sections;
  int number = 0;
  for (const std::string_view raw : absl::StrSplit(text, '\n')) {
    const std::string_view words = absl::StripAsciiWhitespace(raw);
    const std::pair<std::string, std::string> split =
        absl::StrSplit(words, absl::MaxSplits(' ', 1));
    const TemplateLine line{split.first, split.second, absl::StrCat(file, ":", ++number)};
    if (words.empty() || words.starts_with('#')) continue;
    if (!raw.starts_with(' ')) {
      sections.push_back({line});
    } else if (sections.empty() || (raw.starts_with("    ") && sections.back().lines.empty())) {
      return Mistake(line, "this is indented below nothing");
    } else if (raw.starts_with("    ")) {
      absl::StrAppend(&sections.back().lines.back().text, " ", words);
    } else {
      sections.back().lines.push_back(line);
    }
  }
  return sections;
}

template <class Value>
bool Choose(std::string_view name, const std::map<std::string_view, Value>& values, Value& chosen) {
  const auto found = values.find(name);
  if (found != values.end()) chosen = found->second;
  return found != values.end();
}

bool SetAttribute(std::string_view word, StepKind& kind) {
  using Form = StepKind::Form;
  using Role = StepKind::Role;
  const bool is_set = !absl::ConsumePrefix(&word, "!");
  const auto [key, value] =
      std::pair<std::string_view, std::string_view>(absl::StrSplit(word, absl::MaxSplits('=', 1)));
  if (key == "weight") return absl::SimpleAtoi(value, &kind.weight);
  if (key == "most") return absl::SimpleAtoi(value, &kind.most);
  if (key == "ends") return absl::SimpleAtoi(value, &kind.percent_ending);
  if (key == "on") return absl::SimpleAtoi(value, &kind.percent_on);
  if (key == "sets") return !(kind.sets = value).empty();
  if (key == "refusal") return (kind.refusal = value).size() == 5;
  if (key == "builds-on") return !(kind.builds_on = absl::StrSplit(value, ',')).empty();
  if (key == "form") {
    return Choose(value,
                  {{"write", Form::kWrite},
                   {"place", Form::kPlace},
                   {"shape", Form::kShape},
                   {"index", Form::kIndex},
                   {"disturbance", Form::kDisturbance}},
                  kind.form);
  }
  if (key == "role") {
    return Choose(
        value,
        {{"other", Role::kOther}, {"definition", Role::kDefinition}, {"control", Role::kControl}},
        kind.role);
  }
  if (key == "server") {
    return Choose(value,
                  {{"shared", Access::kShared},
                   {"disposable", Access::kDisposable},
                   {"private", Access::kPrivate}},
                  kind.access);
  }
  bool* flag = nullptr;
  Choose(word,
         {{"alone", &kind.stands_alone},
          {"arranges", &kind.arranges},
          {"optional", &kind.optional},
          {"twin", &kind.twin},
          {"opaque", &kind.opaque},
          {"undisturbed", &kind.undisturbed},
          {"repeatable", &kind.repeatable},
          {"replicated", &kind.replicated},
          {"undone", &kind.undone},
          {"every-case", &kind.every_case},
          {"before-use", &kind.before_use},
          {"no-smoke", &kind.no_smoke},
          {"disturbs", &kind.disturbs},
          {"may-end-session", &kind.may_end_session},
          {"unique", &kind.unique},
          {"unmeasured", &kind.unmeasured}},
         flag);
  if (flag != nullptr) *flag = is_set;
  return flag != nullptr;
}

absl::Status SetAttributes(const TemplateLine& line, std::string_view words, StepKind& kind) {
  for (const std::string_view word : absl::StrSplit(words, ' ', absl::SkipEmpty())) {
    if (!SetAttribute(word, kind)) return Mistake(line, absl::StrCat("no such attribute: ", word));
  }
  return absl::OkStatus();
}

absl::Status ReadKind(const Section& section, StepKind& kind) {
  static const std::set<std::string_view> describing = {
      "probe",   "element", "parameter", "tablespace", "index", "matches",
      "options", "before",  "after",     "fails",      "about"};
  const auto [name, attributes] = std::pair<std::string, std::string>(
      absl::StrSplit(section.head.text, absl::MaxSplits(' ', 1)));
  kind.name = name;
  RETURN_IF_ERROR(SetAttributes(section.head, attributes, kind));
  kind.disturbs |= kind.form == StepKind::Form::kDisturbance;
  for (const TemplateLine& line : section.lines) {
    if (describing.contains(line.verb)) {
      kind.texts.emplace(line.verb, line.text);
    } else if (line.verb != "case") {
      (kind.cases.empty() ? kind.lines : kind.cases.back().lines).push_back(line);
    } else if (int& weight = kind.cases.emplace_back().weight;
               !line.text.empty() && !absl::SimpleAtoi(line.text, &weight)) {
      return Mistake(line, "a case's weight must be a number");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ParseTemplates(std::string_view file, std::string_view text, Catalog& catalog) {
  ASSIGN_OR_RETURN(const std::vector<Section> sections, ReadSections(file, text));
  StepKind defaults{.file = std::string(file)};
  for (const Section& section : sections) {
    const TemplateLine& head = section.head;
    bool is_new = true;
    if (head.verb == "defaults") {
      defaults = {.file = std::string(file)};
      RETURN_IF_ERROR(SetAttributes(head, head.text, defaults));
    } else if (head.verb == "kind") {
      StepKind kind = defaults;
      RETURN_IF_ERROR(ReadKind(section, kind));
      is_new = std::ranges::count(catalog.kinds, kind.name, &StepKind::name) == 0;
      catalog.kinds.push_back(std::move(kind));
    } else if (head.verb == "lines") {
      is_new = catalog.snippets.emplace(head.text, section.lines).second;
    } else if (head.verb == "list" && !section.lines.empty()) {
      is_new = !catalog.lists.contains(head.text);
      for (const TemplateLine& item : section.lines) {
        catalog.lists[head.text].push_back(
            absl::StrCat(item.verb, item.text.empty() ? "" : " ", item.text));
      }
    } else {
      return Mistake(head, "expected defaults, kind, lines, or a list with items");
    }
    if (!is_new) return Mistake(head, "this name is defined already");
  }
  return absl::OkStatus();
}

}  // namespace pgresidue
