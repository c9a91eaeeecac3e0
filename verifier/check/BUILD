load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "check",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:engine"],
    deps = [
        "//verifier/execute:history",
        "//verifier/model",
        "@conda//:absl",
    ],
)

cc_test(
    name = "check_test",
    srcs = ["check_test.cc"],
    deps = [
        ":check",
        "//verifier/steps",
        "@conda//:gtest_main",
    ],
)
