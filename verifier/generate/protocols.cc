// The ways that a client sends statements, other than one at a time in the simple protocol.

#include "verifier/generate/builder.h"

namespace pgresidue {
namespace {

// Several statements share one implicit transaction, unless a COMMIT comes between them.
void Send(Builder& builder, v1::Step::Form form, int statements) {
  std::vector<v1::Part> parts;
  const bool own_block = statements > 1 && builder.Idle() && dice::Percent(30);
  if (own_block) parts.push_back(plain::Control(v1::Control::COMMAND_BEGIN));
  for (int i = 0; i < statements; ++i) {
    if (std::optional<v1::Part> write = builder.SomeWrite(/*alone=*/false)) parts.push_back(*write);
    if (own_block && i == 0) parts.push_back(plain::Control(v1::Control::COMMAND_COMMIT));
  }
  builder.Append(MakeStep(parts, form));
}

void SendOneString(Builder& builder) { Send(builder, v1::Step::FORM_QUERY, dice::Between(2, 4)); }

void SendExtended(Builder& builder) {
  if (!builder.Idle() && dice::Percent(25)) {
    builder.Append(
        MakeStep({plain::Control(v1::Control::COMMAND_COMMIT)}, v1::Step::FORM_EXTENDED));
  } else {
    Send(builder, v1::Step::FORM_EXTENDED, 1);
  }
}

void SendPipeline(Builder& builder) { Send(builder, v1::Step::FORM_EXTENDED, dice::Between(2, 4)); }

}  // namespace

Makers ProtocolMakers() {
  return {{"multi-statement", SendOneString},
          {"extended-protocol", SendExtended},
          {"pipeline", SendPipeline}};
}

}  // namespace pgresidue
