load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "postgres",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "testing.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["testing.h"],
    ),
    visibility = ["//:engine_users"],
    deps = [
        "//base",
        "//proto:target",
        "//verifier:reporter",
        "@conda//:absl",
        "@conda//:libpq",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.cc"],
    hdrs = ["testing.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":postgres",
        "//proto:finding",
        "//verifier:reporter",
        "@conda//:absl",
    ],
)
