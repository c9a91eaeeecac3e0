// Prints docs/names.md.

#include <iostream>
#include <map>

#include "absl/strings/str_replace.h"
#include "verifier/check/check.h"
#include "verifier/statements/catalog.h"

int main() {
  std::cout << R"(# Properties, disturbances and step kinds

Use this page to find the names that `--skip` and `--only` take, and that findings and reports show. It is generated from the program.
[What a search checks](reference.md) explains how they are used.

## Properties

| property | what must hold |
| --- | --- |
)";
  for (const auto& property : pgresidue::AllProperties())
    std::cout << "| `" << property.name << "` | " << property.rule << " |\n";

  std::cout << "\n## Disturbances\n\n| kind | what happens |\n| --- | --- |\n";
  std::map<std::string, std::string> names_by_file;
  for (const auto& kind : pgresidue::AllStepKinds()) {
    if (kind.disturbs) {
      std::cout << "| `" << kind.name << "` | " << kind.Text("about") << " |\n";
    } else {
      names_by_file[kind.file] += " `" + kind.name + "`";
    }
  }

  std::cout << "\n## Step kinds\n\nEach topic links to the file that has the SQL of its kinds.\n\n";
  for (const auto& [file, names] : names_by_file) {
    std::cout << "- [" << absl::StrReplaceAll(file, {{".templates", ""}, {"_", " "}})
              << "](../verifier/statements/" << file << "):" << names << "\n";
  }
}
