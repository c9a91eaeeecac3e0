workspace(name = "pgresidue")

load("//bazel:conda.bzl", "conda_repository")

# Bazel's built-in WORKSPACE suffix would download rules_cc; the stand-in takes precedence.
local_repository(
    name = "rules_cc",
    path = "bazel/stubs/rules_cc",
)

conda_repository(name = "conda")

# For --config=asan and --config=tsan. Each has a precompiled header of its own, made on first use.
conda_repository(
    name = "conda_asan",
    sanitize = [
        "-fsanitize=address,undefined",
        # GCC's null checks make Abseil's constexpr code fail to compile.
        "-fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute",
    ],
)

conda_repository(
    name = "conda_tsan",
    sanitize = ["-fsanitize=thread"],
)

register_toolchains("@conda//:toolchain")
