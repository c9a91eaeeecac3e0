load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "report",
    srcs = [
        "html.cc",
        "junit.cc",
        "markdown.cc",
        "markup.cc",
        "markup.h",
        "page.cc",
        "page.h",
    ],
    hdrs = ["report.h"],
    copts = ["-O0"],
    visibility = ["//clients/cli:__pkg__"],
    deps = [
        "//base",
        "//clients/cli:summary",
        "//clients/cli/bench:render",
        "//proto:run",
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
    name = "report_test",
    srcs = ["report_test.cc"],
    copts = ["-O0"],
    data = glob(["testdata/*"]),
    deps = [
        ":report",
        "@conda//:gtest_main",
    ],
)
