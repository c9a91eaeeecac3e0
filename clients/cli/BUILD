load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

# The client only waits for the service, so optimizing it would only slow the build.
COPTS = ["-O0"]

cc_library(
    name = "client",
    srcs = ["client.cc"],
    hdrs = ["client.h"],
    copts = COPTS,
    visibility = ["//visibility:public"],
    deps = [
        "//base",
        "@conda//:grpc++",
    ],
)

SUMMARY = [
    "format.cc",
    "format.h",
    "summary.cc",
    "summary.h",
]

cc_library(
    name = "summary",
    srcs = [file for file in SUMMARY if file.endswith(".cc")],
    hdrs = [file for file in SUMMARY if file.endswith(".h")],
    copts = COPTS,
    visibility = ["//clients/cli/report:__pkg__"],
    deps = [
        "//clients/cli/bench:render",
        "//proto:run",
    ],
)

cc_library(
    name = "cli",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "client.cc",
            "main.cc",
        ] + SUMMARY,
    ) + [
        "//clients/cli/bench:command",
        "//clients/cli/report:command",
    ],
    hdrs = glob(
        ["*.h"],
        exclude = ["client.h"] + SUMMARY,
    ),
    copts = COPTS,
    linkopts = ["-liconv"],
    deps = [
        ":client",
        ":summary",
        "//base",
        "//clients/cli/bench:render",
        "//clients/cli/report",
        "//proto:host",
        "@conda//:cli11",
        "@conda//:libpq",
    ],
)

cc_binary(
    name = "pgresidue",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":cli",
        "//server",
    ],
)

cc_test(
    name = "cli_test",
    size = "large",
    srcs = glob(["*_test.cc"]),
    copts = COPTS,
    data = glob(["testdata/*"]),
    deps = [
        ":cli",
        "//server:testing",
        "@conda//:gtest_main",
    ],
)
