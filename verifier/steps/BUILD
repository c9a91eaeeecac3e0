load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "steps",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:engine"],
    deps = [
        "//proto:scenario",
        "//verifier/model",
        "@conda//:absl",
        "@conda//:rapidcheck",
    ],
)

cc_test(
    name = "generate_test",
    srcs = ["generate_test.cc"],
    deps = [
        ":steps",
        "//verifier/execute",
        "@conda//:gtest_main",
    ],
)
