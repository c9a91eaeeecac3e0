load("@rules_cc//cc:defs.bzl", "cc_library", "cc_test")

cc_library(
    name = "model",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//:engine"],
    deps = [
        "//proto:scenario",
        "@conda//:absl",
    ],
)

cc_test(
    name = "model_test",
    srcs = ["model_test.cc"],
    deps = [
        ":model",
        "//verifier/steps",
        "@conda//:gtest_main",
    ],
)
