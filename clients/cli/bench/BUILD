load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "render",
    srcs = [
        "chart.cc",
        "tables.cc",
    ],
    hdrs = ["render.h"],
    copts = ["-O0"],
    visibility = ["//clients:__subpackages__"],
    deps = [
        "//proto:bench",
        "@conda//:absl",
    ],
)

# These use the command line's own types, so //clients/cli compiles them.
filegroup(
    name = "command",
    srcs = [
        "command.cc",
        "command.h",
    ],
    visibility = ["//clients/cli:__pkg__"],
)

cc_test(
    name = "render_test",
    srcs = ["render_test.cc"],
    copts = ["-O0"],
    data = glob(["testdata/*"]),
    deps = [
        ":render",
        "//base",
        "@conda//:gtest_main",
    ],
)
