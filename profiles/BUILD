load("@rules_cc//cc:defs.bzl", "cc_library")

package(default_visibility = [
    "//jobs:__subpackages__",
    "//verifier:__subpackages__",
])

# The engine depends on these two alone.
cc_library(
    name = "profile",
    hdrs = ["profile.h"],
    deps = ["//postgres/build:shipped"],
)

cc_library(
    name = "cell_group",
    hdrs = ["cell_group.h"],
    deps = ["//proto:bench"],
)

genrule(
    name = "embed",
    srcs = glob([
        "*/*.csv",
        "*/*.json",
    ]) + ["//patches:series"],
    outs = ["embedded.cc"],
    cmd = "$(location //bazel:embed) $(SRCS) >$@",
    tools = ["//bazel:embed"],
)

# Linked into programs and tests. A new folder needs no change here.
cc_library(
    name = "profiles",
    srcs = glob([
        "*/*.h",
        "**/*.cc",
    ]) + ["embedded.cc"],
    visibility = [
        "//jobs:__subpackages__",
        "//postgres/testing:__pkg__",
        "//verifier:__subpackages__",
    ],
    deps = [
        ":cell_group",
        ":profile",
        "//postgres/cluster",
        "//proto:evidence",
        "@conda//:re2",
    ],
    alwayslink = True,
)
