workspace(name = "pgresidue")

load("//bazel:conda.bzl", "conda_repository")

# Bazel's built-in WORKSPACE suffix would download rules_cc; the stand-in takes precedence.
local_repository(
    name = "rules_cc",
    path = "bazel/stubs/rules_cc",
)

conda_repository(name = "conda")

register_toolchains("@conda//:toolchain")
